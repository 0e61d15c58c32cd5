// The commands with no flags: the context names the cluster, and the stack gives its settings.
import { readFileSync } from 'node:fs';
import { CreateLoadBalancerCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { expect, test } from '@jest/globals';
import { toPairs } from '../../shared/aws/pairs.ts';
import { tokenOf } from './harness/api-server.ts';
import { berth, startBerth, target } from './harness/berth.ts';
import { eksWith } from './harness/eks.ts';
import { awsError } from './harness/faults.ts';
import { publish } from './harness/installation.ts';
import { service } from './harness/manifests.ts';
import { ACCOUNT, REGION } from './harness/moto.ts';
import { freePort } from './harness/ports.ts';
import { untilReady } from './harness/traffic.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest({ nodes: 1 });
const arnOf = (name: string, account = ACCOUNT) => `arn:aws:eks:${REGION}:${account}:cluster/${name}`;
const ELSEWHERE = { AWS_REGION: 'eu-west-1' };

/** A kubeconfig with these contexts and their servers. The first is the current one. */
function contexts({ cluster: { api } }: World, servers: Record<string, string>): { KUBECONFIG: string } {
  const names = Object.keys(servers);
  const ca = readFileSync(api.caFile, 'base64');
  const config = {
    'current-context': names[0],
    contexts: names.map((name) => ({ name, context: { cluster: name, user: 'berth' } })),
    clusters: names.map((name) => ({
      name,
      cluster: { server: servers[name], 'certificate-authority-data': ca },
    })),
    users: [{ name: 'berth', user: { token: tokenOf('berth') } }],
  };
  return { KUBECONFIG: api.write(`contexts-${names.join().replaceAll(/\W/g, '')}`, JSON.stringify(config)) };
}

async function serve(world: World, names: string[], flags: string[] = [], spec = {}): Promise<void> {
  const controller = await startBerth(world, flags);
  for (const name of names) await world.cluster.createService(service(name, {}, spec));
  for (const name of names) await untilReady(world, name);
  await controller.stop();
}

test(
  'the context gives the cluster and its region, the stack gives the settings, and a flag beats both',
  inWorld(async (world) => {
    const loadBalancerClass = 'example.com/edge';
    await serve(world, ['web'], ['--load-balancer-class', loadBalancerClass, '--default-tags', 'team=edge'], {
      loadBalancerClass,
    });
    await publish(world, { loadBalancerClass, defaultTags: { team: 'edge' } });
    const { url } = world.cluster.api;
    world.proxy.fault = eksWith(world, { other: 'https://other.invalid', e2e: url });

    const byArn = { env: { ...contexts(world, { [arnOf('e2e')]: url }), ...ELSEWHERE } };
    const passed = { code: 0, stderr: 'Passed: 1 Service served.\n' };
    expect(await berth(world, ['validate'], byArn)).toMatchObject(passed);
    expect(await berth(world, ['validate'], { env: contexts(world, { 'my-alias': url }) })).toMatchObject(
      passed,
    );
    expect(await berth(world, ['plan', '--default-tags', 'team=core'], byArn)).toMatchObject({
      stdout: expect.stringContaining('edge -> core'),
      stderr: expect.stringContaining(
        'Using --default-tags as given, although the stack edge has {"team":"edge"}',
      ),
    });
    expect((await berth(world, ['status', '--no-stack'], byArn)).stderr).toContain('the class berth/nlb');
    expect(await berth(world, ['status', '--stack', 'egde'], byArn)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('No stack egde'),
    });

    world.proxy.clearFault();
    expect(await berth(world, ['validate'], { env: contexts(world, { e2e: url }) })).toMatchObject(passed);
  }),
);

test(
  'a command that deletes says which cluster it is, and takes nothing from the stack that would delete more',
  inWorld(async (world) => {
    await serve(world, ['web']);
    await world.cluster.forceDeleteService('web');
    await publish(world, { graceSeconds: 0, includeForeign: true });
    world.proxy.fault = eksWith(world);
    const env = contexts(world, { [arnOf('e2e')]: world.cluster.api.url });
    const cluster = `Cluster e2e (${world.network.vpcId}, ${REGION}, account ${ACCOUNT})`;

    const sweep = await berth(world, ['sweep', '--delete', '-o', 'json'], { env });
    expect(sweep.stderr).toContain(`${cluster}, from the context ${arnOf('e2e')}.`);
    expect(JSON.parse(sweep.stdout).findings).toContainEqual(
      expect.objectContaining({ service: 'default/web', action: 'wait' }),
    );
    expect(await berth(world, ['teardown', '--yes', '--force'], { env })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--cluster-name must be set'),
    });
    // A namesake in the region of the environment is what an earlier release meant by this.
    const teardown = ['teardown', '--cluster-name', 'e2e', '--yes'];
    expect(await berth(world, teardown, { env: { ...env, ...ELSEWHERE } })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`Pass --region ${REGION}`),
    });
    expect(await world.aws.loadBalancers()).toHaveLength(1);

    // EKS has forgotten the cluster, and the stack still knows its VPC.
    world.proxy.clearFault();
    expect(await berth(world, teardown, { env })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(`${cluster}.`),
    });
    expect(await world.leftovers()).toEqual([]);
  }),
);

test(
  "a sweep reports by the stack's includeIngress, and deletes an Ingress's load balancer only by the flag",
  inWorld(async (world) => {
    const tags = {
      'elbv2.k8s.aws/cluster': 'e2e',
      'ingress.k8s.aws/stack': 'default/ui',
      'ingress.k8s.aws/resource': 'LoadBalancer',
    };
    await world.aws.elb.send(
      new CreateLoadBalancerCommand({
        Name: 'k8s-default-ui-0123456789',
        Subnets: world.network.publicSubnets,
        Tags: toPairs(tags),
      }),
    );
    await publish(world, { includeForeign: true, includeIngress: true });
    const env = { KUBECONFIG: world.cluster.api.kubeconfig('admin') };
    const sweep = (...flags: string[]) =>
      berth(world, ['sweep', ...target(world), '--grace', '0s', ...flags], { env });

    expect((await sweep()).stdout).toContain('add --delete --include-foreign --include-ingress.');
    await sweep('--delete');
    await sweep('--delete', '--include-foreign');
    expect(world.proxy.writes()).toEqual([]);
    await sweep('--delete', '--include-foreign', '--include-ingress');
    expect(await world.leftovers()).toEqual([]);
  }),
);

test(
  'a wrong flag, region, account or login is named as the cause',
  inWorld(async (world) => {
    await serve(world, ['web']);
    const { url } = world.cluster.api;
    world.proxy.fault = eksWith(world);
    async function expectCause(line: string, cause: string, env = {}) {
      const { code, stderr } = await berth(world, line.split(' '), { env });
      expect({ line, code, stderr }).toEqual({ line, code: 2, stderr: expect.stringContaining(cause) });
      expect(stderr).not.toContain('Pass --vpc-id');
    }
    const misnamed = `--cluster-name prdo --vpc-id ${world.network.vpcId}`;
    await expectCause(`status ${misnamed}`, 'Pass --cluster-name e2e');
    await expectCause(
      'status --cluster-name prdo',
      "The context's cluster is e2e",
      contexts(world, { [arnOf('e2e')]: url }),
    );
    await expectCause(`run ${misnamed}`, 'Pass --cluster-name e2e');
    await expectCause('status --cluster-name e2e', `The context's cluster is in ${REGION}`, ELSEWHERE);
    await expectCause(`plan ${target(world).join(' ')}`, `Pass --region ${REGION}`, ELSEWHERE);
    world.proxy.clearFault();
    await expectCause(
      'status',
      `account 999999999999, but your credentials are for ${ACCOUNT}`,
      contexts(world, { [arnOf('e2e', '999999999999')]: url }),
    );

    world.proxy.fault = (call) => awsError(call, 'ExpiredTokenException', 403);
    await expectCause('status', 'credentials have expired');
    await expectCause('sweep --cluster-name e2e', 'credentials have expired');
  }),
);

test(
  'status --all-contexts has one line for each cluster, and one that cannot be read hides no other',
  inWorld(async (world) => {
    await serve(world, ['web']);
    await world.cluster.createService(service('new'));
    await publish(world, {});
    const [{ url }, down] = [world.cluster.api, `https://127.0.0.1:${await freePort()}`];
    world.proxy.fault = eksWith(world, { e2e: url, down });
    const laptop = `https://127.0.0.1:${await freePort()}`;
    const env = {
      ...contexts(world, { prod: url, 'prod-again': url, down, laptop }),
      BERTH_CLUSTER_NAME: 'down',
    };

    const { code, stdout, stderr } = await berth(world, ['status', '--all-contexts'], { env });
    expect(
      stdout
        .trimEnd()
        .split('\n')
        .map((line) => line.split(/ {2,}/)),
    ).toEqual([
      ['CONTEXT', 'CLUSTER', 'REGION', 'STACK', 'SERVED', 'STATE'],
      ['prod', 'e2e', REGION, '1.2.3', '1/2', '✗ default/new'],
      ['down', 'down', REGION, '-', '-', expect.stringMatching(/^\? .*ECONNREFUSED/)],
      ['laptop', '-', '-', '-', '-', `- no EKS cluster in ${REGION} is at ${laptop}`],
    ]);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringContaining('Could not read 1 cluster of 3.'),
    });
  }),
);
