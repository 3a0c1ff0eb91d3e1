// A server that is killed right after its first publish is confirmed, before it can tell BullMQ.

import { silentLogger } from "@warrenmq/base";
import { startBullMq } from "@warrenmq/bullmq";
import { Broker } from "@warrenmq/core";

const broker = await Broker.open(process.argv[2], { role: "server" });
const publishers = Object.getPrototypeOf(broker.vhost().publisher());
const { send } = publishers;
publishers.send = async function (...args) {
  await send.call(this, ...args);
  process.kill(process.pid, "SIGKILL");
};
startBullMq({ broker, logger: silentLogger });
