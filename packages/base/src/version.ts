/** A constant, so that a bundled program reads no file for it. A test holds it to the package's version. */
export const VERSION: string = "0.1.0";

/** The release of RabbitMQ whose behaviour Warren follows. */
export const RABBITMQ_VERSION: string = "4.2.0";
