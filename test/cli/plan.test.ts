import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { planOffline } from '../../shared/commands/plan/offline.ts';
import { blankPlan, planReport } from '../../shared/commands/plan/report.ts';
import { renderReport } from '../../cli/output/plan.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { manifestsOf } from '../plan/files.ts';

const CLI = fileURLToPath(new URL('../../cli/berth.ts', import.meta.url));

/** With no kubeconfig, credentials or region in its environment. */
function berth(args: string, manifest?: object) {
  const env = { PATH: process.env.PATH, HOME: '/nonexistent', AWS_EC2_METADATA_DISABLED: 'true' };
  const input = manifest && JSON.stringify(manifest, null, 2);
  return spawnSync(process.execPath, ['--import', 'tsx', CLI, 'plan', ...args.split(' ')], {
    env,
    input,
    encoding: 'utf8',
  });
}

describe('berth plan --offline', () => {
  test('exits 0 for a valid Service, and prints it without colours into a pipe', () => {
    const manifest = serviceManifest('web', {}, { scheme: 'internal', 'nlb-target-type': 'ip' });
    expect(berth('--offline -f - --default-tags env=prod', manifest)).toMatchObject({
      status: 0,
      stderr: '',
      stdout: `default/web is valid (<stdin>:1)
  NLB     internal, ipv4, ip targets
  admits  0.0.0.0/0
  TCP:80  TCP to pod port 8080, checked by TCP on traffic-port
  tags    env=prod

Services: 1 valid.
`,
    });
  });

  test('lists the Ingresses, Gateways and TargetGroupBindings that it passes over', () => {
    const items = [
      ['networking.k8s.io/v1', 'Ingress'],
      ['elbv2.k8s.aws/v1beta1', 'TargetGroupBinding'],
      ['gateway.networking.k8s.io/v1', 'Gateway'],
      ['networking.istio.io/v1', 'Gateway'],
      ['apps/v1', 'Deployment'],
    ].map(([apiVersion, kind]) => ({ apiVersion, kind, metadata: { namespace: 'shop', name: 'ui\u001b' } }));
    const { status, stdout } = berth('--offline -f -', { kind: 'List', items });
    expect(status).toBe(0);
    expect(stdout.match(/^ {2}.*/gm)).toEqual([
      '  Ingress shop/ui\\u{1b} (<stdin>:4)',
      '  TargetGroupBinding shop/ui\\u{1b} (<stdin>:12)',
      '  Gateway shop/ui\\u{1b} (<stdin>:20)',
      expect.stringContaining('GatewayClass'),
    ]);
  });

  test('exits 1 for an invalid one, and gives scripts the line', () => {
    const { status, stdout } = berth(
      '-f - --offline --output json',
      serviceManifest('web', {}, { scheme: 'public' }),
    );
    expect(status).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({ services: [{ action: 'refuse', errors: [{ line: 8 }] }] });
  });

  test.each([
    ['--offline', 'Pass -f'],
    ['--offline web.yaml', 'pass it as -f web.yaml'],
    ['--offline -n shop -f -', 'web is in the namespace default, not shop'],
  ])('exits 2 for %s', (args, says) => {
    expect(berth(args, serviceManifest('web'))).toMatchObject({
      status: 2,
      stdout: '',
      stderr: expect.stringContaining(says),
    });
  });
});

describe('on a terminal', () => {
  afterEach(() => void jest.restoreAllMocks());
  const settings = { loadBalancerClass: 'berth/nlb', defaultTags: {}, nodeHealthCheck: true };
  const render = async (env: Record<string, string>, spec: object = {}) => {
    jest.replaceProperty(process, 'env', env);
    const manifests = await manifestsOf(serviceManifest('web', spec, { type: 'nlb' }));
    return renderReport(planOffline(manifests, 'default', settings), { isTTY: true, columns: 80 });
  };

  test('the text has colours unless NO_COLOR is set, and fits the width', async () => {
    const [coloured, plain] = [await render({}), await render({ NO_COLOR: '1' })];
    expect(coloured).not.toBe(plain);
    expect(stripVTControlCharacters(coloured)).toBe(plain);
    expect(plain.split('\n').filter((line) => line.length > 80)).toEqual([]);
  });

  test('a manifest cannot steer it', async () => {
    const text = await render({ NO_COLOR: '1' }, { loadBalancerClass: '\u001b[2J\u202e' });
    expect(text).toContain('\\u{1b}[2J\\u{202e}');
  });
});

test('a long list of targets is cut short', () => {
  const fields = Array.from({ length: 100 }, (_, index) => ({ name: 'target', to: `10.0.0.${index}:80` }));
  const changes = [{ action: 'change' as const, kind: 'target-group' as const, name: 'web', fields }];
  const text = renderReport(
    planReport([{ ...blankPlan('default/web'), action: 'change', changes }], [], false),
    {},
  );
  expect(text).toContain('+ target = 10.0.0.6:80\n      + target = and 93 more\n');
});
