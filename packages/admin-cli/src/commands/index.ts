import type { Command } from "../command.js";
import { bullmqCommands } from "./bullmq.js";
import { clientCommands } from "./clients.js";
import { definitionCommands } from "./definitions.js";
import { healthCommands } from "./health.js";
import { messageCommands } from "./messages.js";
import { migrateCommand } from "./migrate.js";
import { parameterCommands } from "./parameters.js";
import { permissionCommands } from "./permissions.js";
import { policyCommands } from "./policies.js";
import { topologyCommands } from "./topology.js";
import { userCommands } from "./users.js";
import { vhostCommands } from "./vhosts.js";

/** Every command, under its heading in `mqctl help`. */
export const COMMANDS: Readonly<Record<string, readonly Command[]>> = {
  "Queues and exchanges": topologyCommands,
  Messages: messageCommands,
  "Schedules and BullMQ bridges": bullmqCommands,
  Connections: clientCommands,
  Policies: policyCommands,
  "Global parameters": parameterCommands,
  "Virtual hosts": vhostCommands,
  Users: userCommands,
  Permissions: permissionCommands,
  Definitions: [...definitionCommands, migrateCommand],
  Health: healthCommands,
};
