<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>sideflake</groupId>
  <artifactId>sideflake</artifactId>
  <version>@VERSION@</version>
  <packaging>jar</packaging>
  <description>Unique IDs from the sideflake sidecar</description>
</project>
