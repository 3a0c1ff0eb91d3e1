// Finding and loading some 200 modules one by one is half of a short command's time, so mqctl runs from one file.
export default {
  input: "dist/main.js",
  platform: "node",
  // Only a few commands load these.
  external: ["amqplib", "bullmq", "cron-parser", "csv-stringify/sync", "string-width"],
  output: { dir: "dist/bundle", cleanDir: true },
};
