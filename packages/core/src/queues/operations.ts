/** Describes a script's operations: for each name, the request's fields and the result. */
export type Operations = Record<string, { request: object; result: unknown }>;

export type RequestOf<Table extends Operations, Name extends keyof Table> = { op: Name } & Table[Name]["request"];
export type ResultOf<Table extends Operations, Name extends keyof Table> = Table[Name]["result"];
export type AnyRequest<Table extends Operations> = { [Name in keyof Table]: RequestOf<Table, Name> }[keyof Table];
