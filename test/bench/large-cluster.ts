import { DEFAULT_CLASS } from '../../shared/core/settings.ts';

/** The objects of a large cluster, made as they are asked for. `version` is their resourceVersion. */

export const COUNT = { nodes: 5000, endpointslices: 10_000, services: 2000 };
export type Plural = keyof typeof COUNT;

const NODE_BYTES = 10_240;
const ENDPOINTS_PER_SLICE = 10;
const TIME = '2026-06-01T09:00:00Z';

const hex = (index: number, digits: number) => index.toString(16).padStart(digits, '0');
const uid = (index: number) => `6f1c2a9e-0b7d-4c58-9a31-${hex(index, 12)}`;
const address = (index: number) => `10.${index >> 16}.${(index >> 8) & 255}.${index & 255}`;
const nodeName = (index: number) => `ip-${address(index).replaceAll('.', '-')}.ec2.internal`;
const serviceName = (index: number) => ({ namespace: `team-${index % 100}`, name: `app-${index}` });

/** The labels of a node in an EKS managed node group. berth keeps all labels, since a selector may name any. */
function labelsOf(name: string, zone: string) {
  return {
    'beta.kubernetes.io/arch': 'amd64',
    'beta.kubernetes.io/instance-type': 'm6i.2xlarge',
    'beta.kubernetes.io/os': 'linux',
    'eks.amazonaws.com/capacityType': 'ON_DEMAND',
    'eks.amazonaws.com/nodegroup': 'general-purpose-2026',
    'eks.amazonaws.com/nodegroup-image': 'ami-0123456789abcdef0',
    'eks.amazonaws.com/sourceLaunchTemplateId': 'lt-0123456789abcdef0',
    'eks.amazonaws.com/sourceLaunchTemplateVersion': '4',
    'failure-domain.beta.kubernetes.io/region': 'us-east-1',
    'failure-domain.beta.kubernetes.io/zone': zone,
    'k8s.io/cloud-provider-aws': hex(0xc10d, 32),
    'kubernetes.io/arch': 'amd64',
    'kubernetes.io/hostname': name,
    'kubernetes.io/os': 'linux',
    'node.kubernetes.io/instance-type': 'm6i.2xlarge',
    'topology.k8s.aws/zone-id': 'use1-az1',
    'topology.kubernetes.io/region': 'us-east-1',
    'topology.kubernetes.io/zone': zone,
  };
}

/** Each version has a later heartbeat. */
export function node(index: number, version: number) {
  const [name, zone] = [nodeName(index), `us-east-1${'abc'[index % 3]}`];
  const lastHeartbeatTime = new Date(Date.parse(TIME) + version * 1000).toISOString();
  const object = {
    metadata: { name, uid: uid(index), resourceVersion: String(version), labels: labelsOf(name, zone) },
    spec: { providerID: `aws:///${zone}/i-${hex(index, 17)}` },
    status: {
      addresses: [{ type: 'InternalIP', address: address(index) }],
      conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime, lastTransitionTime: TIME }],
      nodeInfo: { kubeletVersion: 'v1.34.1' },
      images: [] as object[],
    },
  };
  // As on a real node, most of the bytes are the list of images.
  for (let bytes = JSON.stringify(object).length; bytes < NODE_BYTES;) {
    const repository = `registry.example/team-${index}/image-${bytes}`;
    const image = { names: [`${repository}@sha256:${hex(bytes, 64)}`, `${repository}:v1`], sizeBytes: 1e8 };
    object.status.images.push(image);
    bytes += JSON.stringify(image).length + 1;
  }
  return object;
}

/** Every second one has IP targets. With `served`, it is as berth's own writes leave it. */
export function service(index: number, version: number, { served = true, port = 80 } = {}) {
  const ready = { type: 'berth/Ready', status: 'True', reason: 'Serving', lastTransitionTime: TIME };
  const nlb = `app-${index}-${hex(index, 16)}`;
  const group = `arn:aws:elasticloadbalancing:us-east-1:111122223333:targetgroup/app-${index}/${hex(index * 1300, 16)}`;
  const vitals = { pods: 'ready', targetGroups: { [group]: 'healthy' }, hasServed: true };
  return {
    metadata: {
      ...serviceName(index),
      uid: uid(index),
      resourceVersion: String(version),
      creationTimestamp: TIME,
      finalizers: served ? ['berth/load-balancer'] : [],
      annotations: {
        'service.beta.kubernetes.io/aws-load-balancer-scheme': 'internet-facing',
        'service.beta.kubernetes.io/aws-load-balancer-nlb-target-type': index % 2 ? 'ip' : 'instance',
      },
    },
    spec: {
      type: 'LoadBalancer',
      loadBalancerClass: DEFAULT_CLASS,
      selector: { app: `app-${index}` },
      ports: [{ name: 'http', protocol: 'TCP', port, targetPort: 8080, nodePort: 30_000 + index }],
    },
    status: served && {
      loadBalancer: { ingress: [{ hostname: `${nlb}.elb.us-east-1.amazonaws.com` }] },
      conditions: [
        { ...ready, message: `The internet-facing NLB ${nlb} serves this Service.` },
        { ...ready, type: 'berth/Vitals', message: JSON.stringify(vitals) },
      ],
    },
  };
}

export function slice(index: number, version: number, count = COUNT) {
  const { namespace, name } = serviceName(index % count.services);
  const pods = Array.from({ length: ENDPOINTS_PER_SLICE }, (_, each) => index * ENDPOINTS_PER_SLICE + each);
  return {
    metadata: {
      namespace,
      name: `${name}-${hex(index, 5)}`,
      resourceVersion: String(version),
      labels: { 'kubernetes.io/service-name': name },
    },
    addressType: 'IPv4',
    ports: [{ name: 'http', protocol: 'TCP', port: 8080 }],
    endpoints: pods.map((pod) => ({
      addresses: [address(65_536 + pod)],
      conditions: { ready: true, serving: true, terminating: false },
      targetRef: { kind: 'Pod', namespace, name: `${name}-${hex(pod, 10)}`, uid: uid(pod) },
      nodeName: nodeName(pod % count.nodes),
    })),
  };
}
