// The kinds of Service that another controller serves, and that berth may be asked to adopt.
import type { Start } from '../../adopt/fixture.ts';

export const OFFICE = '192.168.0.0/24';
const RESTRICTED = { loadBalancerSourceRanges: [OFFICE] };
const LOCAL = { externalTrafficPolicy: 'Local' };
const TWO_PORTS = {
  ports: [80, 443].map((port) => ({ name: `tcp-${port}`, port, targetPort: 8000 + port })),
};

export const STARTS = {
  'the cloud provider': { peer: 'provider', spec: RESTRICTED },
  'the cloud provider, open to all, with two ports': { peer: 'provider', spec: TWO_PORTS },
  'the cloud provider, with the policy Local': {
    peer: 'provider',
    spec: LOCAL,
    annotations: {
      'service.beta.kubernetes.io/load-balancer-source-ranges': OFFICE,
      'nlb-target-type': 'instance',
    },
  },
  'the cloud provider, with a security group': { peer: 'provider', spec: RESTRICTED, groups: true },
  'the controller': { peer: 'controller', spec: RESTRICTED },
  'the controller, with two ports': { peer: 'controller', spec: TWO_PORTS },
  'the controller, with the policy Local': {
    peer: 'controller',
    spec: { ...LOCAL, ...RESTRICTED },
    annotations: { attributes: 'deletion_protection.enabled=false' },
  },
  'the controller, with gated pods and no class or node port': {
    peer: 'controller',
    spec: { ...RESTRICTED, loadBalancerClass: undefined, allocateLoadBalancerNodePorts: false },
    annotations: { type: 'nlb-ip' },
    gated: true,
  },
  'the controller, internal and without security groups': {
    peer: 'controller',
    annotations: { scheme: 'internal' },
    groups: false,
    client: '10.0.250.1',
  },
  'the controller, with the policy Local and without security groups': {
    peer: 'controller',
    spec: { ...LOCAL, ...RESTRICTED },
    groups: false,
  },
  'the controller, with IP targets': {
    peer: 'controller',
    spec: RESTRICTED,
    annotations: { 'nlb-target-type': 'ip' },
  },
  "the cloud provider, with the user's own security group": { peer: 'provider', ownGroup: true },
  "the controller, with the user's own security group": { peer: 'controller', ownGroup: true },
} satisfies Record<string, Start>;

export type StartName = keyof typeof STARTS;

/** berth refuses the others. */
export const ADOPTABLE = (Object.keys(STARTS) as StartName[]).filter((name) => !('ownGroup' in STARTS[name]));
