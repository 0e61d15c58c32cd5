// What `berth scan` needs to read the in-memory cloud: a login and a kubeconfig's context.
import type { KubeContext, Login } from '../../shared/commands/scan/context.ts';
import { scan, type ScanRequest } from '../../shared/commands/scan/scan.ts';
import { accessDenied, FakeCloud } from './cloud.ts';
import type { FakeCluster } from './cluster.ts';
import type { World } from './world.ts';

/** Credentials for the account of `home`. They reach the clouds of that account, and of any whose role is assumed. */
export function loginTo(home: FakeCloud, clouds = [home], assumed: string[] = []): Login {
  return {
    region: home.region,
    clients: (region) =>
      clouds.find((each) => each.accountId === home.accountId && each.region === region)!.scanClients(),
    assume(roleArn) {
      assumed.push(roleArn);
      const member = clouds.find(({ accountId }) => roleArn.includes(`:${accountId}:`));
      if (member) return loginTo(member, clouds);
      const refusing = new FakeCloud(home.clock, { bare: true });
      refusing.intercept(() => Promise.reject(accessDenied('sts', 'AssumeRole')));
      return loginTo(refusing);
    },
  };
}

export function contextOf(
  { transport }: FakeCluster,
  name: string,
  server = `https://${name}.invalid`,
): KubeContext {
  return { name, cluster: name, server, transport, chosen: false };
}

/** By default the kubeconfig has the world's cluster, as `aws eks update-kubeconfig` or kOps would add it. */
export function scanOf(world: World, contexts?: KubeContext[], request: Partial<ScanRequest> = {}) {
  const { cloud, cluster, ctx, clock, runtime } = world;
  const own = contextOf(cluster, 'prod', cloud.eksClusters.get('prod')?.endpoint);
  const logins = [{ open: async () => loginTo(cloud) }];
  return clock.run(scan({ ctx, log: runtime.log, contexts: contexts ?? [own] }, { logins, ...request }));
}
