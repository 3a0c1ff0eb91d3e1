// An outbox relay in a process of its own. If asked to, it dies between a publish and the deletion of its rows.
import pg from "pg";
import { connect } from "warrenmq";

const [url, fate] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString: url });
const query = (text, values) => {
  if (fate === "dies" && text.startsWith("DELETE")) process.kill(process.pid, "SIGKILL");
  return pool.query(text, values);
};
await (await connect()).relayOutbox({ query }, { pollMs: 5, retryMs: 300 });
console.log("ready");
