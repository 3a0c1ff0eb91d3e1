// `npm start`: prepares the checkout, then becomes `warren`.
import { prepareCheckout } from "./checkout.js";
import { programs } from "./programs.js";

const { WARREN_REDIS, WARREN_REDIS_SERVER } = process.env;
const needsNoRedis = /^(--redis(-server)?(=|$)|--help$|-h$|--version$)/;
const bringsRedis = WARREN_REDIS || WARREN_REDIS_SERVER || process.argv.some((arg) => needsNoRedis.test(arg));

prepareCheckout(bringsRedis ? [] : [programs.redis]);
await import("../entry/warren.js");
