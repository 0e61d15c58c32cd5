import { afterEach } from '@jest/globals';
import { World, type WorldOptions } from './harness/world.ts';
import { useServers } from './shared-servers.ts';

/**
 * Gives a wrapper that hands each test a new world.
 * A failure ends with the last output of the processes that the test started.
 */
export function worldPerTest(options?: WorldOptions) {
  const servers = useServers();
  let world: World | undefined;
  afterEach(() => world?.close());

  return (body: (world: World) => Promise<void>) => async (): Promise<void> => {
    world = await World.create(servers(), options);
    try {
      await body(world);
    } catch (error) {
      throw new Error(`${(error as Error).stack}\n\n${world.logs()}`);
    }
  };
}
