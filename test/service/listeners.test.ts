import { describe, expect, test } from '@jest/globals';
import { trace } from '../fake/trace.ts';
import { Scene, TWO_PORTS } from './scene.ts';

describe('TLS', () => {
  test('certificates, policy, ALPN and the backend protocol are set, changed and removed in place', async () => {
    const scene = await Scene.open();
    const [a, b, c] = [
      scene.cloud.addCertificate(),
      scene.cloud.addCertificate(),
      scene.cloud.addCertificate(),
    ];
    await scene.create('web', TWO_PORTS, {
      'ssl-cert': `${a},\n ${b},`,
      'ssl-ports': 'https',
      'alpn-policy': 'http2preferred',
      'backend-protocol': 'SSL',
    });
    scene.expectServing();
    expect(scene.listener(443)).toMatchObject({
      protocol: 'TLS',
      certificate: a,
      extraCertificates: [b],
      sslPolicy: 'ELBSecurityPolicy-2016-08',
      alpnPolicy: 'HTTP2Preferred',
    });
    expect([scene.listener(80).protocol, scene.group(80).protocol, scene.group(443).protocol]).toEqual([
      'TCP',
      'TCP',
      'TLS',
    ]);
    await scene.expectSettled();

    const sslPolicy = 'ELBSecurityPolicy-TLS13-1-2-2021-06';
    await scene.annotate('web', {
      'ssl-cert': `${c},${a}`,
      'ssl-ports': '*',
      'ssl-negotiation-policy': sslPolicy,
      'alpn-policy': undefined,
    });
    for (const port of [80, 443]) {
      expect(scene.listener(port)).toMatchObject({
        protocol: 'TLS',
        certificate: c,
        extraCertificates: [a],
        sslPolicy,
      });
    }
    await scene.expectSettled();

    await scene.annotate('web', {
      'ssl-cert': undefined,
      'ssl-ports': undefined,
      'ssl-negotiation-policy': undefined,
      'backend-protocol': undefined,
    });
    scene.expectServing();
    expect([scene.listener(443).protocol, scene.group(443).protocol]).toEqual(['TCP', 'TCP']);
    await scene.expectSettled();
  });

  test('an unknown certificate is Blocked, the Service serves as it was, and a sweep tries again', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const arn = 'arn:aws:acm:us-east-1:111122223333:certificate/00000000-0000-0000-0000-000000000000';
    await scene.annotate('web', { 'ssl-cert': arn });
    scene.expectCondition('Blocked', /CertificateNotFound/);
    expect(trace(scene, 'web').ok).toBe(true);

    scene.cloud.addCertificate(arn);
    await scene.sweep();
    expect(scene.listener().protocol).toBe('TLS');
    scene.expectServing();
  });

  test.each([
    [{ 'ssl-ports': '8443' }, /ssl-ports has the value "8443".*Accepted: .*80/],
    [{ 'backend-protocol': 'tls' }, /backend-protocol has the value "tls".*Accepted: tcp, ssl/],
  ])('%j is refused before any AWS call', async (annotations, message) => {
    const scene = await Scene.open();
    expect(await scene.callsDuring(() => scene.create('web', {}, annotations))).toEqual([]);
    expect(scene.warnings('web')).toEqual([expect.stringMatching(message)]);
  });
});

describe('TCP and UDP on one port', () => {
  const tcp = { name: 'tcp', port: 53, protocol: 'TCP' };
  const udp = { name: 'udp', port: 53, protocol: 'UDP' };

  test('share one listener', async () => {
    const scene = await Scene.open();
    await scene.create('web', { ports: [udp, tcp] });
    scene.expectServing();
    expect(scene.cloud.listeners.all().map(({ protocol }) => protocol)).toEqual(['TCP_UDP']);
  });

  test('with different node ports are refused with the remedy, and served once it is applied', async () => {
    const scene = await Scene.open();
    await scene.create('web', { ports: [{ ...tcp, nodePort: 30053 }] });
    await scene.editSpec('web', {
      ports: [
        { ...tcp, nodePort: 30053 },
        { ...udp, nodePort: 30054 },
      ],
    });
    scene.expectCondition('Invalid', /Give both the same nodePort/);
    expect(trace(scene, 'web', { protocol: 'TCP' }).ok).toBe(true);

    await scene.editSpec('web', {
      ports: [
        { ...tcp, nodePort: 30053 },
        { ...udp, nodePort: 30053 },
      ],
    });
    scene.expectServing();
  });
});
