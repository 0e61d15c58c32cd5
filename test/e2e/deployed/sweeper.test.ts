import { readFileSync } from 'node:fs';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { expect, test } from '@jest/globals';
import { tokenOf } from '../harness/api-server.ts';
import { berth } from '../harness/berth.ts';
import { service } from '../harness/manifests.ts';
import { assertServes } from '../harness/traffic.ts';
import { marked, passGracePeriod } from './marks.ts';
import { leaveAsController, serveByProvider } from './other-controllers.ts';
import { serveOutsider } from './outsider.ts';
import { deletable, missingForLambda, unusedGrants } from './permissions.ts';
import { Session } from './session.ts';

const session = new Session();

const ORPHANS = ['nlb', 'classic', 'lbc'];
let live: string[];

test('cdk bootstrap prepares the account', async () => {
  const { aws, cluster } = session.world;
  const SecretString = readFileSync(cluster.api.kubeconfig('berth'), 'utf8');
  const { ARN } = await new SecretsManagerClient(aws.config).send(
    new CreateSecretCommand({ Name: 'kubeconfig', SecretString }),
  );
  await session.bootstrap({
    mode: 'sweeper',
    includeForeign: 'true',
    kubeconfigSecretArn: ARN!,
    logLevel: 'debug',
  });
  expect(await aws.request('s3', '/')).toContain('cdk-hnb659fds-assets');
});

test('cdk deploy makes only the sweep function, for a cluster whose kubeconfig is a secret', async () => {
  await session.deploy(['--mode', 'sweeper']);
  expect(await session.cdk.inventory()).toEqual({ functions: ['berth-e2e-sweep'], queues: [], buses: [] });
});

test('a command with no flags finds the cluster, the VPC and the mode by what the stack has published', async () => {
  const { stdout } = await berth(session.world, ['doctor']);
  expect(stdout).toContain(`The stack serves e2e in ${session.world.network.vpcId}`);
  expect(stdout).toMatch(/berth-e2e runs berth \S+ as a sweeper/);
});

test(
  "a sweep leaves a live Service's load balancer alone",
  session.step(async ({ stack, world }) => {
    await serveByProvider(world, { live: 'nlb' });
    live = await world.leftovers();
    const before = Date.now();
    await stack.sweep();
    expect(world.proxy.writes(before)).toEqual([]);
  }),
);

test(
  "a sweep marks other controllers' orphans, and deletes nothing yet",
  session.step(async ({ stack, world }) => {
    await serveByProvider(world, { nlb: 'nlb', classic: 'classic' });
    await leaveAsController(world, 'lbc');
    for (const name of ORPHANS) await world.cluster.forceDeleteService(name);
    const all = await world.leftovers();
    await stack.sweep();
    // Three load balancers, two target groups and two security groups.
    expect(await marked(world)).toHaveLength(7);
    expect(await world.leftovers()).toEqual(all);
  }),
);

test(
  'a sweep clears the marks once Services of those names are back',
  session.step(async ({ stack, world }) => {
    const elsewhere = { type: 'ClusterIP', loadBalancerClass: undefined };
    for (const name of ORPHANS) await world.cluster.createService(service(name, {}, elsewhere));
    await stack.sweep();
    expect(await marked(world)).toEqual([]);
  }),
);

test(
  'two sweeps, a grace period apart, remove the orphans and leave the live one serving',
  session.step(async ({ stack, world }) => {
    for (const name of ORPHANS) await world.cluster.deleteService(name);
    await stack.sweep();
    await passGracePeriod(world);
    await stack.sweep();
    expect(await world.leftovers()).toEqual(live);
    await assertServes(world, 'live');
  }),
);

test(
  'a Classic load balancer is not even marked while it serves an instance that is not a node',
  session.step(async ({ stack, world }) => {
    const { outsider } = await serveOutsider(world);
    await stack.sweep();
    expect(await marked(world)).toEqual([]);
    await world.terminate([outsider]);
    await stack.sweep();
    expect(await marked(world)).toHaveLength(1);
  }),
);

test(
  "its log does not hold the kubeconfig's token",
  session.step(({ stack }) => {
    expect(stack.fn('sweep').logs()).toContain('default/classic');
    expect(stack.fn('sweep').logs()).not.toContain(tokenOf('berth'));
  }),
);

test(
  'every granted action was used',
  session.step(({ stack }) => expect(unusedGrants(stack)).toEqual([])),
);

test(
  'the role allows what Lambda itself needs',
  session.step(({ stack }) => expect(missingForLambda(stack)).toEqual([])),
);

test(
  "the role may delete only what two controllers made for this cluster's Services",
  session.step(({ stack }) => {
    expect(deletable(stack, 'e2e')).toEqual([
      "sweep may delete the cloud provider's",
      "sweep may delete AWS Load Balancer Controller's",
    ]);
  }),
);
