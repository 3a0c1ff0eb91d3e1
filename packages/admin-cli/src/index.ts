export { runMqctl } from "./program.js";
