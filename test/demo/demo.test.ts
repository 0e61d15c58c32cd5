import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';

function start(input?: string) {
  const args = ['--import', 'tsx', 'demo/main.ts', ...(input ? ['-'] : [])];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { input, encoding: 'utf8' });
  return { status, stderr, story: stdout.replaceAll(/\s+/g, ' ') };
}

const manifest = (annotations: string) => `
apiVersion: v1
kind: Service
metadata: { name: game, annotations: { ${annotations} } }
spec: { type: LoadBalancer, selector: { app: game }, ports: [{ name: play, port: 443, targetPort: play }] }
`;

test('the demo scans an account, then creates, edits, strands and sweeps a Service', () => {
  const { status, story } = start();
  expect(story).toMatch(
    /berth scan.*7 leaked load balancers.*berth teardown.*Total 7.*Throttling.*:80 reaches 3 nodes.*:8443 reaches 4 nodes.*still has load balancer.*nothing of berth's left/,
  );
  expect(status).toBe(0);
});

test("it serves a user's Service that names things in the user's account", () => {
  const annotations = Object.entries({
    'nlb-target-type': 'ip',
    scheme: 'internet-facing',
    subnets: 'edge-a, subnet-0123456789abcdef0, edge-c',
    'eip-allocations': 'eipalloc-0000000a, eipalloc-0000000b, eipalloc-0000000c',
    'security-groups': 'edge',
    'ssl-cert': 'arn:aws:acm:us-east-1:111122223333:certificate/0',
  }).map(([name, value]) => `service.beta.kubernetes.io/aws-load-balancer-${name}: "${value}"`);
  expect(start(manifest(annotations.join(', '))).story).toMatch(/listener TLS:443.*:443 reaches 2 pods/);
});

test('a manifest that Kubernetes would refuse is reported with its line', () => {
  const { status, stderr } = start(manifest('service.beta.kubernetes.io/aws-load-balancer-internal: true'));
  expect(stderr).toMatch(/Kubernetes would refuse this.*:4: /);
  expect(status).toBe(2);
});
