import { crc32 } from "node:zlib";
import { type FieldTable, textOf } from "@warrenmq/wire";
import type { Binding } from "../model/definitions.js";
import { HASH_PROPERTIES } from "../rules/exchange-arguments.js";
import { fieldIdentity } from "../rules/field-identity.js";
import { type Matcher, NOWHERE, type Routable, type Route, routeOf } from "./matcher.js";

interface Contender {
  readonly name: string;
  readonly seed: number;
  readonly weight: number;
  readonly route: Route;
}

type KeyReader = (routingKey: string, message: Routable) => string;

/** Messages that lack the header or property share one key, and so one destination, as in RabbitMQ. */
function keyReader(exchangeArguments: FieldTable): KeyReader {
  const header = textOf(exchangeArguments.get("hash-header"));
  if (header !== undefined) {
    return (_, message) => {
      const field = message.properties().headers?.get(header);
      return field ? fieldIdentity(field) : "";
    };
  }
  const property = HASH_PROPERTIES.get(textOf(exchangeArguments.get("hash-property")) ?? "");
  return property ? (_, message) => String(message.properties()[property] ?? "") : (routingKey) => routingKey;
}

/** A number in (0, 1) that looks independent for each pair. A CRC alone is linear, so it is mixed by multiplying. */
function draw(keyHash: number, seed: number): number {
  let bits = keyHash ^ seed;
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (((bits ^ (bits >>> 16)) >>> 0) + 0.5) / 2 ** 32;
}

/**
 * Weighted rendezvous hashing: each destination draws a number for the key, and the best weighted draw wins. It needs
 * no ring, so every process agrees whatever the order of binding, and a change moves only that destination's keys.
 * A destination bound several times counts once, at its greatest weight.
 */
export class ConsistentHashMatcher implements Matcher {
  readonly readsExtraKeys = false;
  readonly #contenders = new Map<Binding, Contender>();
  readonly #readKey: KeyReader;

  constructor(exchangeArguments: FieldTable) {
    this.#readKey = keyReader(exchangeArguments);
  }

  add(binding: Binding): void {
    const name = `${binding.destinationType}:${binding.destination}`;
    const weight = Number(binding.routingKey);
    this.#contenders.set(binding, {
      name,
      seed: Math.imul(crc32(name), 0x9e3779b1),
      weight,
      route: routeOf([binding]),
    });
  }

  remove(binding: Binding): void {
    this.#contenders.delete(binding);
  }

  match(routingKey: string, message: Routable): Route {
    const keyHash = crc32(this.#readKey(routingKey, message));
    let winner: Contender | undefined;
    let best = Number.NEGATIVE_INFINITY;
    for (const contender of this.#contenders.values()) {
      const score = Math.log(draw(keyHash, contender.seed)) / contender.weight;
      if (score > best || (score === best && winner && contender.name < winner.name)) {
        winner = contender;
        best = score;
      }
    }
    return winner?.route ?? NOWHERE;
  }
}
