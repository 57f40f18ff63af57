<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lockstep</groupId>
  <artifactId>camunda8-java-client</artifactId>
  <version>1</version>
  <description>The official client, which has to work against the Camunda 8 stand-in.</description>

  <dependencies>
    <dependency>
      <groupId>io.camunda</groupId>
      <artifactId>camunda-client-java</artifactId>
      <version>8.9.0</version> <!-- The stand-in is an 8.9. -->
    </dependency>
  </dependencies>
</project>
