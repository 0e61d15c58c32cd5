import type { V1Service } from '@kubernetes/client-node';
import { buildCli } from '../../infra/build/bundle.ts';
import { BERTH, startBerth } from '../e2e/harness/berth.ts';
import type { Child } from '../e2e/harness/child.ts';
import { LEGACY, startLegacyController } from '../e2e/harness/controllers.ts';
import { legacyService, service } from '../e2e/harness/manifests.ts';
import { startServers } from '../e2e/harness/servers.ts';
import { World } from '../e2e/harness/world.ts';

/** A controller on the real API server and moto. Each serves only the Services of its own class. */
export interface Contender {
  name: string;
  /** The access key by which the proxy knows its calls. */
  caller: string;
  start: (world: World) => Child | Promise<Child>;
  /** An internet-facing NLB on TCP 80, with the nodes as targets. */
  manifest: (name: string) => V1Service;
}

export const CONTENDERS: [berth: Contender, peer: Contender] = [
  {
    name: 'berth',
    caller: BERTH,
    start: (world) => startBerth(world),
    manifest: (name) => service(name, { scheme: 'internet-facing' }),
  },
  {
    name: 'Kubernetes 1.25',
    caller: LEGACY,
    start: startLegacyController,
    manifest: (name) => legacyService(name, 'nlb'),
  },
];

type InWorld = <T>(work: (world: World) => Promise<T>) => Promise<T>;

/** Builds the command and starts the servers. Each use of `inWorld` gets an empty account and cluster. */
export async function withServers<T>(use: (inWorld: InWorld) => Promise<T>): Promise<T> {
  await buildCli();
  const servers = await startServers();
  try {
    return await use(async (work) => {
      const world = await World.create(servers, { nodes: 3 });
      try {
        return await work(world);
      } catch (error) {
        throw new Error(`${(error as Error).message}\n${world.logs()}`, { cause: error });
      } finally {
        await world.close();
      }
    });
  } finally {
    await servers.stop();
  }
}
