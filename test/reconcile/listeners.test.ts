import { describe, expect, test } from '@jest/globals';
import { launchPod } from '../../demo/world/fixtures.ts';
import { trace } from '../../demo/world/trace.ts';
import { Fixture, IP_TARGETS, TWO_PORTS } from './fixture.ts';

describe('TLS', () => {
  test('certificates, policy, ALPN and the backend protocol are set, changed and removed in place', async () => {
    const world = await Fixture.open();
    const [a, b, c] = [
      world.cloud.addCertificate(),
      world.cloud.addCertificate(),
      world.cloud.addCertificate(),
    ];
    await world.create('web', TWO_PORTS, {
      'ssl-cert': `${a},\n ${b},`,
      'ssl-ports': 'https',
      'alpn-policy': 'http2preferred',
      'backend-protocol': 'SSL',
    });
    world.expectServing();
    expect(world.listener(443)).toMatchObject({
      protocol: 'TLS',
      certificate: a,
      extraCertificates: [a, b],
      sslPolicy: 'ELBSecurityPolicy-TLS13-1-2-2021-06',
      alpnPolicy: 'HTTP2Preferred',
    });
    expect([world.listener(80).protocol, world.group(80).protocol, world.group(443).protocol]).toEqual([
      'TCP',
      'TCP',
      'TLS',
    ]);
    await world.expectSettled();

    const sslPolicy = 'ELBSecurityPolicy-TLS13-1-3-2021-06';
    await world.annotate('web', {
      'ssl-cert': `${c},${a}`,
      'ssl-ports': '*',
      'ssl-negotiation-policy': sslPolicy,
      'alpn-policy': undefined,
    });
    for (const port of [80, 443]) {
      expect(world.listener(port)).toMatchObject({
        protocol: 'TLS',
        certificate: c,
        extraCertificates: port === 80 ? [c, a] : [a, c],
        sslPolicy,
      });
    }
    await world.expectSettled();

    await world.annotate('web', {
      'ssl-cert': undefined,
      'ssl-ports': undefined,
      'ssl-negotiation-policy': undefined,
      'backend-protocol': undefined,
    });
    world.expectServing();
    expect([world.listener(443).protocol, world.group(443).protocol]).toEqual(['TCP', 'TCP']);
    await world.expectSettled();
  });

  test('a listener keeps an old policy through a move and a new number, while a new port gets the default', async () => {
    const world = await Fixture.withSlowChecks();
    const [sslPolicy, [http, https]] = ['ELBSecurityPolicy-2016-08', TWO_PORTS.ports];
    launchPod(world, { name: 'a', labels: { app: 'web' } });
    await world.create('web', {}, { 'ssl-cert': world.cloud.addCertificate() });
    world.cloud.listeners.update(world.listener().id, { sslPolicy });
    await world.expectSettled();

    const calls = await world.callsDuring(async () => {
      await world.annotate('web', IP_TARGETS);
      await world.editSpec('web', { ports: [{ ...http, port: 81 }] });
    });
    expect(calls.flatMap(({ input }) => input.SslPolicy ?? [])).toEqual([sslPolicy, sslPolicy, sslPolicy]);
    await world.editSpec('web', { ports: [{ ...http, port: 81 }, https] });
    expect([81, 443].map((port) => world.listener(port).sslPolicy)).toEqual([
      sslPolicy,
      'ELBSecurityPolicy-TLS13-1-2-2021-06',
    ]);
  });

  test('an unknown certificate is Blocked, the Service serves as it was, and a sweep tries again', async () => {
    const world = await Fixture.open();
    await world.create('web');
    const arn = 'arn:aws:acm:us-east-1:111122223333:certificate/00000000-0000-0000-0000-000000000000';
    await world.annotate('web', { 'ssl-cert': arn });
    world.expectCondition('Blocked', /CertificateNotFound/);
    expect(trace(world, 'web').ok).toBe(true);

    world.cloud.addCertificate(arn);
    await world.sweep();
    expect(world.listener().protocol).toBe('TLS');
    world.expectServing();
  });

  test.each([
    [{ 'ssl-ports': '8443' }, /ssl-ports has the value "8443".*Accepted: .*80/],
    [{ 'backend-protocol': 'tcp, ssl' }, /backend-protocol has the value "tcp, ssl".*Accepted: tcp, ssl/],
  ])('%j is refused before any AWS call', async (annotations, message) => {
    const world = await Fixture.open();
    expect(await world.callsDuring(() => world.create('web', {}, annotations))).toEqual([]);
    expect(world.warnings('web')).toEqual([expect.stringMatching(message)]);
  });
});

describe('TCP and UDP on one port', () => {
  const tcp = { name: 'tcp', port: 53, protocol: 'TCP' };
  const udp = { name: 'udp', port: 53, protocol: 'UDP' };

  test('share one listener', async () => {
    const world = await Fixture.open();
    await world.create('web', { ports: [udp, tcp] });
    world.expectServing();
    expect(world.cloud.listeners.all().map(({ protocol }) => protocol)).toEqual(['TCP_UDP']);
  });

  test('with different node ports are refused with the remedy, and served once it is applied', async () => {
    const world = await Fixture.open();
    await world.create('web', { ports: [{ ...tcp, nodePort: 30053 }] });
    await world.editSpec('web', {
      ports: [
        { ...tcp, nodePort: 30053 },
        { ...udp, nodePort: 30054 },
      ],
    });
    world.expectCondition('Invalid', /Give both the same nodePort/);
    expect(trace(world, 'web', { protocol: 'TCP' }).ok).toBe(true);

    await world.editSpec('web', {
      ports: [
        { ...tcp, nodePort: 30053 },
        { ...udp, nodePort: 30053 },
      ],
    });
    world.expectServing();
  });
});
