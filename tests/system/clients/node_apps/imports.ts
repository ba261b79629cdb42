// Uses both entry points, and every type that an ID can have.
import { Generator, type Options } from "sideflake";
import { type Sidecar, startSidecar } from "sideflake/testing";

async function main(): Promise<void> {
  const sidecar: Sidecar = await startSidecar();
  const options: Options = { socket: sidecar.socket };
  const keys = new Generator<bigint>("snowflake", options);
  // @ts-expect-error: it is a bigint
  const first: string = await keys.next();
  const second: bigint = keys.tryNext() ?? keys.nextSync();
  const text: string = new Generator("snowflake", { as: String }).nextSync();
  const unused: number | undefined = new Generator("snowflake", { as: Number }).tryNext();
  // @ts-expect-error: `as` decides the type
  new Generator<bigint>("snowflake", { as: String });
  await sidecar.stop();
  console.log(typeof first, typeof second, typeof text, unused);
}

void main();
