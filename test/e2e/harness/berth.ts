import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { ApiServer } from './api-server.ts';
import { Child, type ChildOptions, type Outcome } from './child.ts';
import type { Cluster } from './cluster.ts';
import { until } from './until.ts';
import type { World } from './world.ts';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const CLI = join(ROOT, 'dist/cli/berth.js');

/** The access key by which the proxy knows the command's calls. */
export const BERTH = 'berth';

/** The manifest of the role that each API server holds. */
const granted = new WeakMap<ApiServer, Promise<string>>();

/** The flags that name the world's cluster and VPC. */
export function target(world: World): string[] {
  return ['--cluster-name', world.clusterName, '--vpc-id', world.network.vpcId];
}

/** Applies what `berth rbac` prints, unless a role is granted already. The role is all that the group `berth` may do. */
export async function grantRole(cluster: Cluster, flags: string[] = []): Promise<void> {
  if (!granted.has(cluster.api)) granted.set(cluster.api, applyRole(cluster, flags));
  await granted.get(cluster.api);
}

/** Undoes `grantRole`, so that the next test file can grant a role with other flags. */
export async function revokeRole(cluster: Cluster): Promise<void> {
  const manifest = granted.get(cluster.api);
  granted.delete(cluster.api);
  if (manifest) await cluster.kubectl(['delete', '--filename=-'], { input: await manifest });
}

async function applyRole(cluster: Cluster, flags: string[]): Promise<string> {
  if (!existsSync(CLI)) throw new Error(`${CLI} is missing. Run "npm run build".`);
  const input = await new Child('berth rbac', process.execPath, [CLI, 'rbac', ...flags]).output();
  await cluster.kubectl(['apply', '--filename=-'], { input });
  await until('the role to take effect', () =>
    cluster.kubectl(['auth', 'can-i', 'list', 'services', '--all-namespaces'], { user: 'berth' }),
  );
  return input;
}

/** Starts the built command, holding only the role that it prints. */
export async function spawnBerth(world: World, args: string[], options: ChildOptions = {}): Promise<Child> {
  await grantRole(world.cluster);
  const env = { KUBECONFIG: world.cluster.api.kubeconfig('berth'), AWS_ACCESS_KEY_ID: BERTH, ...options.env };
  return world.spawn(`berth ${args.join(' ')}`, process.execPath, [CLI, ...args], { ...options, env });
}

/** Runs the command to its end, whatever its exit code. */
export async function berth(world: World, args: string[], options?: ChildOptions): Promise<Outcome> {
  return (await spawnBerth(world, args, options)).finish();
}

/** moto has no rate limit, and a test in real time should not wait for one. */
const UNLIMITED = ['--rate-limit-percent', '10000'];

/** Starts `berth run`, and returns once its first sweep has reached AWS, so its watches are open. */
export async function startBerth(world: World, flags: string[] = [], options?: ChildOptions): Promise<Child> {
  const earlier = world.proxy.calls.length;
  const child = await spawnBerth(world, ['run', ...target(world), ...UNLIMITED, ...flags], options);
  await until(
    'berth run to list the load balancers',
    () => {
      child.assertRunning();
      const calls = world.proxy.calls.slice(earlier);
      if (calls.some(({ caller, action }) => caller === BERTH && action === 'DescribeLoadBalancers')) return;
      throw new Error(child.tail() || 'no output');
    },
    { everyMs: 50 },
  );
  return child;
}
