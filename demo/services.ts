import { ConfigurationError } from '../shared/core/failure.ts';
import { readManifests } from '../shared/commands/plan/manifests/read.ts';
import { readAnnotations } from '../shared/annotations/read.ts';
import { canonicalCidr } from './world/aws/addresses.ts';
import type { Tagged } from './world/aws/records.ts';
import type { KubeObject } from './world/cluster.ts';
import { launchPod } from './world/fixtures.ts';
import type { World } from './world/world.ts';

/** The Services of type LoadBalancer in these files. Of two with one name, the last counts, as with kubectl. */
export async function readServices(paths: string[]): Promise<KubeObject[]> {
  const manifests = await readManifests(paths);
  const errors = manifests.flatMap(({ file, errors: all }) =>
    all.map(({ line, message }) => `${file}:${line}: ${message}`),
  );
  if (errors.length > 0) {
    throw new ConfigurationError(`Kubernetes would refuse this. ${errors.join(' ')}`);
  }
  const services = new Map<string, KubeObject>();
  for (const { name, namespace = 'default', object } of manifests) {
    if (object?.spec?.type !== 'LoadBalancer') continue;
    const { labels, annotations } = object.metadata ?? {};
    services.set(
      `${namespace}/${name}`,
      JSON.parse(JSON.stringify({ metadata: { name, namespace, labels, annotations }, spec: object.spec })),
    );
  }
  if (services.size === 0) {
    throw new ConfigurationError(`There is no Service of type LoadBalancer in ${paths.join(', ')}.`);
  }
  return [...services.values()];
}

/** Makes up whatever a Service's annotations name in the user's own account, and returns those names. */
export function furnish({ cloud }: World, { metadata }: KubeObject): string[] {
  const { values } = readAnnotations(metadata.annotations ?? {});
  const {
    certificates = [],
    eipAllocations = [],
    prefixLists = [],
    securityGroups = [],
    subnets = [],
  } = values;
  const { vpcId, zones, nodeGroupId } = cloud.layout;
  const identity = (prefix: string, name: string): Tagged =>
    name.startsWith(`${prefix}-`)
      ? { id: name, tags: {} }
      : { id: cloud.newId(prefix), tags: { Name: name } };
  const isNamed = (name: string) => (each: Tagged) => each.id === name || each.tags.Name === name;

  for (const arn of certificates) cloud.addCertificate(arn);
  for (const id of eipAllocations) cloud.addElasticIp(id);
  for (const id of prefixLists) cloud.addPrefixList(['203.0.113.0/24'], { id });
  for (const name of securityGroups.filter((each) => !cloud.securityGroups.find(isNamed(each)))) {
    const open = [{ protocol: '-1', peer: '0.0.0.0/0' }];
    const { id } = cloud.securityGroups.put({
      ...identity('sg', name),
      name,
      description: name,
      vpcId,
      ingress: open,
      egress: open,
    });
    const { ingress } = cloud.securityGroups.get(nodeGroupId)!;
    cloud.securityGroups.update(nodeGroupId, { ingress: [...ingress, { protocol: '-1', peer: id }] });
  }
  for (const [index, name] of subnets.entries()) {
    if (cloud.subnets.find(isNamed(name))) continue;
    const spare = cloud.subnets.size;
    const { id } = cloud.addSubnet({
      ...identity('subnet', name),
      zone: zones[index] ?? `${cloud.region}${String.fromCharCode(97 + index)}`,
      cidr: canonicalCidr(`${values.privateIpv4Addresses?.[index] ?? `10.0.${200 + spare}.0`}/24`, false)!,
      ipv6Cidr: canonicalCidr(`${values.ipv6Addresses?.[index] ?? `2001:db8:1:${spare}::`}/64`, true),
    });
    const table = cloud.routeTables.find(({ gateway }) => gateway?.startsWith('igw-'))!;
    cloud.routeTables.update(table.id, { subnetIds: [...table.subnetIds, id] });
  }
  return [...certificates, ...eipAllocations, ...prefixLists, ...securityGroups, ...subnets];
}

/** Labels that make a node one of those that the Services select. */
export function nodeLabelsFor(services: KubeObject[]): Record<string, string> {
  const terms = services.flatMap(
    ({ metadata }) => readAnnotations(metadata.annotations ?? {}).values.nodeLabels?.split(/[\s,]+/) ?? [],
  );
  return Object.fromEntries(terms.map((term) => [term.split('=')[0], term.split('=')[1] ?? '']));
}

/** Two pods that the Service selects, with a container port for each target port that it names. */
export function startPods(world: World, { metadata: { namespace, name }, spec }: KubeObject) {
  const ports = (spec.ports ?? [])
    .filter(({ targetPort }: any) => typeof targetPort === 'string')
    .map(({ targetPort, protocol, port }: any) => ({ name: targetPort, protocol, containerPort: port }));
  const family = spec.ipFamilies?.includes('IPv6') ? 'IPv6' : 'IPv4';
  for (const number of [1, 2]) {
    launchPod(world, { name: `${namespace}/${name}-${number}`, labels: spec.selector ?? {}, ports, family });
  }
}
