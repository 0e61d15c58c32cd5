import { afterAll, beforeAll } from '@jest/globals';
import { revokeRole } from './harness/berth.ts';
import { Cluster } from './harness/cluster.ts';
import { startServers, type Servers } from './harness/servers.ts';

/** The test files of one Jest worker share this module, and run one after another. */
let servers: Servers | undefined;

async function start(): Promise<Servers> {
  const started = await startServers();
  process.once('exit', () => void started.stop());
  return started;
}

/** Lends the worker's servers to the test file. The first file starts them, and they end with the worker. */
export function useServers(): () => Servers {
  beforeAll(async () => {
    servers ??= await start();
    await servers.api.resume();
    servers.api.authenticator = undefined;
    await revokeRole(new Cluster(servers.api));
  });
  afterAll(() => servers?.unref());
  return () => servers!;
}
