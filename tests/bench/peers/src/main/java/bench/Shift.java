package bench;

import java.time.Duration;

/** The settings of one spell of work, as workers.py sends them. */
record Shift(
        String dialect,
        String engineUrl,
        Duration poll,
        String jdbcUrl,
        int pool,
        String form,
        int clients,
        int batch) {

    static Shift parse(String line) {
        String[] words = line.split(" ");
        return new Shift(
                words[0],
                words[1],
                Duration.ofSeconds(Long.parseLong(words[2])),
                words[3],
                Integer.parseInt(words[4]),
                words[5],
                words[6].equals("default") ? 0 : Integer.parseInt(words[6]),
                Integer.parseInt(words[7]));
    }

    /** Whether to run one client just as it comes. */
    boolean keepsDefaults() {
        return clients == 0;
    }
}
