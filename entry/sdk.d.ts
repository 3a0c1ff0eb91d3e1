export * from "@warrenmq/worker-sdk";
