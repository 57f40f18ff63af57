import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Scanner;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Answers each job with the folders in which it could make a file. */
class Writer {
    public static void main(String[] arguments) {
        String writable = Stream.of("/srv/own", "/tmp", "/var/lib/lockstep")
                .filter(folder -> Files.isWritable(Path.of(folder)))
                .collect(Collectors.joining(" "));
        for (Scanner jobs = new Scanner(System.in); jobs.hasNextLine(); ) {
            String task = jobs.nextLine().replaceFirst(".*?\"taskId\": *(\"[^\"]*\").*", "$1");
            System.out.printf(
                    "{\"taskId\": %s, \"status\": \"COMPLETED\", \"variables\": {\"writable\": \"%s\"}}%n",
                    task, writable);
        }
    }
}
