/** A constant, so that a bundled program reads no file for it. A test holds it to the package's version. */
export const VERSION: string = "0.1.0";
