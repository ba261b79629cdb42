// Commands and replies.
import { Buffer } from "node:buffer";

import { RefusedError, UnexpectedError } from "./errors.js";

const LONGEST_COMMAND = 8192;
const LARGEST_BATCH = 65536;
const RETRY = " [retry]";

/** Decimal IDs are `bigint`, since a `number` would round them. */
export type Id = bigint | string;

/** What an ID holds. A member is undefined unless its kind has it. */
export interface Contents {
  id: string;
  time?: Date;
  day?: string;
  machineId?: number;
  sequence?: number;
  counter?: string;
  tail?: number;
  uuid?: string;
}

export interface Batch<T = Id> {
  /** In milliseconds. */
  lifetime: number;
  /** Whether to ask for the next one at once. */
  asksAhead: boolean;
  ids: ArrayLike<T>;
  /** Undefined if the IDs are text. */
  highest: bigint | undefined;
}

export function encode(...words: (string | number | bigint)[]): string {
  let command = `*${words.length}\r\n`;
  for (const word of words) command += `$${Buffer.byteLength(`${word}`)}\r\n${word}\r\n`;
  if (Buffer.byteLength(command) > LONGEST_COMMAND) {
    throw new RefusedError("bad_request", "the generator's name or the ID is too long", false);
  }
  return command;
}

/** The text of a reply, or undefined until all of it has arrived. `received` has a character for each byte. */
export function readReply(received: string): string | undefined {
  const start = received.indexOf("\r\n") + 2;
  if (start < 2) return undefined;
  const head = received.slice(0, start - 2);
  if (head.startsWith("-") && received.length === start) {
    const [code, ...rest] = Buffer.from(head.slice(1), "latin1").toString().split(" ");
    const detail = rest.join(" ");
    const temporary = detail.endsWith(RETRY);
    throw new RefusedError(code.toLowerCase(), temporary ? detail.slice(0, -RETRY.length) : detail, temporary);
  }
  if (/^\$\d+$/.test(head)) {
    const end = start + Number(head.slice(1));
    if (received.length < end + 2) return undefined;
    if (received.slice(end) === "\r\n") return received.slice(start, end);
  }
  throw new UnexpectedError(received);
}

export function readBatch(reply: string): Batch {
  const [head, lifetime, when, form] = /^(\d+) (now|later) (text|runs) /.exec(reply) ?? [];
  if (!head) throw new UnexpectedError(reply);
  const words = reply.slice(head.length).split(" ");
  const { ids, highest } = (form === "text" ? { ids: words } : expand(words)) ?? {};
  if (!ids || words.includes("")) throw new UnexpectedError(reply);
  return { lifetime: Number(lifetime), asksAhead: when === "now", ids, highest };
}

function expand(runs: string[]): { ids: BigInt64Array; highest: bigint } | undefined {
  if (runs.length % 2 || !runs.every(isDigits)) return undefined;
  const size = runs.reduce((sum, word, at) => (at % 2 ? sum + Number(word) : sum), 0);
  if (size < 1 || size > LARGEST_BATCH) return undefined;
  const ids = new BigInt64Array(size);
  let highest = 0n;
  for (let at = 0, filled = 0; at < runs.length; at += 2) {
    const [first, count] = [BigInt(runs[at]), Number(runs[at + 1])];
    if (first + BigInt(count) > 2n ** 63n) return undefined;
    countUp(ids, filled, (filled += count), first);
    if (count > 0 && ids[filled - 1] > highest) highest = ids[filled - 1];
  }
  return { ids, highest };
}

/** In this form, V8 adds machine words and allocates nothing. */
function countUp(ids: BigInt64Array, start: number, end: number, first: bigint): void {
  ids[start] = first;
  for (let at = start + 1; at < end; at++) ids[at] = ids[at - 1] + 1n;
}

export function readCode(reply: string): string {
  if (!/^\S+$/.test(reply)) throw new UnexpectedError(reply);
  return reply;
}

export function readBound(reply: string): Id {
  const [, integer, text] = /^(?:integer (\d+)|text (\S+))$/.exec(reply) ?? [];
  if (!integer && !text) throw new UnexpectedError(reply);
  return text ?? BigInt(integer);
}

export function readContents(reply: string): Contents {
  const members = new Map(Array.from(reply.matchAll(/(\S+) (\S+)/g), ([, name, value]) => [name, value]));
  const number = (name: string) => (members.has(name) ? Number(members.get(name)) : undefined);
  const [id, unixMs] = [members.get("id"), number("unix_ms")];
  if (!id) throw new UnexpectedError(reply);
  return {
    id,
    time: unixMs === undefined ? undefined : new Date(unixMs),
    day: members.get("day"),
    machineId: number("machine_id"),
    sequence: number("sequence"),
    counter: members.get("counter"),
    tail: number("tail"),
    uuid: members.get("uuid"),
  };
}

function isDigits(word: string): boolean {
  return /^\d+$/.test(word);
}
