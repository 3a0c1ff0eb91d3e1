export * from "@warrenmq/worker-sdk/testing";
