import { afterAll, afterEach, beforeAll } from '@jest/globals';
import { startServers, type Servers } from './harness/servers.ts';
import { World, type WorldOptions } from './harness/world.ts';

/**
 * Starts the servers once for a test file, and gives a wrapper that hands each test a new world.
 * A failure ends with the last output of the processes that the test started.
 */
export function worldPerTest(options?: WorldOptions) {
  let servers: Servers;
  let world: World | undefined;
  beforeAll(async () => {
    servers = await startServers();
  });
  afterEach(() => world?.close());
  afterAll(() => servers?.stop());

  return (body: (world: World) => Promise<void>) => async (): Promise<void> => {
    world = await World.create(servers, options);
    try {
      await body(world);
    } catch (error) {
      throw new Error(`${(error as Error).stack}\n\n${world.logs()}`);
    }
  };
}
