// Runs each command in the situations that scripts meet, and notes its exit code and the keys of its JSON.
import { berth, startBerth, target } from './harness/berth.ts';
import { service } from './harness/manifests.ts';
import { untilReady } from './harness/traffic.ts';
import { until } from './harness/until.ts';
import type { World } from './harness/world.ts';

/** These values come from a fixed list, which scripts compare with. */
const ENUMERATED = [
  'action',
  'check',
  'condition',
  'kind',
  'maker',
  'obstacle',
  'outcome',
  'type',
  'verdict',
];

function keysOf(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return [`${path}: array`, ...value.flatMap((item) => keysOf(item, `${path}[]`))];
  if (typeof value === 'object' && value !== null) {
    return Object.entries(value).flatMap(([key, each]) => keysOf(each, `${path}.${key}`));
  }
  const enumerated =
    value === null || typeof value === 'boolean' || ENUMERATED.includes(path.split('.').at(-1)!);
  return [`${path}: ${enumerated ? JSON.stringify(value) : typeof value}`];
}

export async function recordCommands(world: World): Promise<string[]> {
  const lines = new Set<string>();
  const admin = { KUBECONFIG: world.cluster.api.kubeconfig('admin') };
  const run = async (situation: string, command: string, input?: object) => {
    const args = [...command.split(' '), ...(command.startsWith('scan') ? [] : target(world))];
    const { code, stdout } = await berth(world, args, { env: admin, input: input && JSON.stringify(input) });
    const keys = command.includes('-o json') ? keysOf(JSON.parse(stdout)) : [];
    for (const line of [`exits ${code}`, ...keys]) lines.add(`${situation}: berth ${command} ${line}`);
  };

  const controller = await startBerth(world);
  for (const name of ['web', 'gone']) await world.cluster.createService(service(name));
  for (const name of ['web', 'gone']) await untilReady(world, name);
  await run('serving', 'validate -o json');
  await world.cluster.createService(service('bad', { scheme: 'sideways' }));
  await until('the refusal', async () => (await world.cluster.readyCondition('bad'))?.reason === 'Invalid');
  await Promise.all([
    run('serving', 'retry web -o json'),
    run('invalid', 'retry bad -o json'),
    run('no name', 'retry'),
  ]);
  await controller.stop();
  await world.cluster.forceDeleteService('gone');

  const fresh = service(
    'fresh',
    { 'healthcheck-path': '/up', shceme: 'internal' },
    { loadBalancerClass: undefined },
  );
  await Promise.all([
    run('one invalid', 'status -o json'),
    run('serving', 'status web -o json'),
    run('no such Service', 'status missing'),
    run('one invalid', 'validate -o json'),
  ]);
  await Promise.all([
    run('one invalid', 'plan -o json'),
    run('new', 'plan -f - -o json', service('fresh')),
    run('valid', 'plan --offline -f - -o json', fresh),
    run('invalid', 'plan --offline -f - -o json', service('bad', { scheme: 'sideways' })),
  ]);
  await Promise.all([
    run('sound', 'doctor --no-stack -o json'),
    run('no stack', 'doctor'),
    run('mistyped', 'sweep --no-such-flag'),
    run('live', 'teardown --yes'),
  ]);
  await Promise.all([
    run("berth's already", 'adopt web --dry-run'),
    run('no such Service', 'adopt missing --dry-run'),
    run('never adopted', 'hand-back web --dry-run'),
    run('any', 'iam status'),
  ]);
  await run('an orphan', 'scan --all -o json');
  await run('an orphan', 'sweep -o json');
  await run('an orphan', 'sweep --delete -o json');
  await run('an orphan', 'sweep --delete --grace 0s -o json');
  await run('live', 'release --dry-run');
  await run('live', 'teardown --yes --force');
  return [...lines].sort();
}
