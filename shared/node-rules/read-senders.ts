import { uniq } from 'es-toolkit';
import pMap from 'p-map';
import { readAttributes } from '../aws/attributes.ts';
import { unlessGone } from '../aws/call.ts';
import {
  type Attributes,
  hasNoGroups,
  type LoadBalancer,
  type ServiceResources,
  type Subnet,
  type Tagged,
  type TargetGroup,
} from '../model/aws.ts';
import { backendOf } from '../model/desired.ts';
import { originOf, isAdopted } from '../model/origin.ts';
import { directRulesIn, findBackendGroup, isRecorded } from '../model/owner-tags.ts';
import { TAG } from '../model/tags.ts';
import { PRESERVE_CLIENT_IP, preservesClientIp } from '../annotations/attributes.ts';
import { directRules, standingRules, trafficPorts } from './rules.ts';
import { type Admission, backendsToAdmit, type CheckedBackend, servingGroups } from './placement.ts';
import type { ParsedService } from '../sources/service/parse.ts';
import { clientsOf } from '../sources/service/source-ranges.ts';
import { subnetsCalled } from '../load-balancer/subnets.ts';
import { fromListings } from '../load-balancer/read.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';

type Configured = CheckedBackend & { attributes?: Attributes };

/** The ranges of the subnets that an NLB is in, and of those that it is to gain. */
export async function readSubnetRanges(
  { inventory }: ClusterSnapshot,
  { subnetMappings }: LoadBalancer,
  coming: string[] = [],
): Promise<string[]> {
  const names = [...subnetMappings.map(({ subnetId }) => subnetId), ...coming];
  const subnets = await inventory.subnets((all: Subnet[]) =>
    names.every((name) => subnetsCalled(all, name).length > 0),
  );
  return uniq(names.flatMap((name) => subnetsCalled(subnets, name)).flatMap(({ cidrs }) => cidrs));
}

/** An edit of `preserve_client_ip` changes whom the targets must admit, so what AWS has now counts too. */
async function asItIs({ inventory }: ClusterSnapshot, targetGroup: Tagged<TargetGroup>): Promise<Configured> {
  const mayDiffer =
    isAdopted(targetGroup) || isRecorded(targetGroup.tags[TAG.attributes], PRESERVE_CLIENT_IP);
  const attributes = mayDiffer
    ? await unlessGone(readAttributes(inventory.aws, 'target-group', targetGroup.arn))
    : undefined;
  return { ...backendOf(targetGroup), healthCheck: targetGroup.healthCheck, attributes };
}

async function readDirectAdmissions(
  snapshot: ClusterSnapshot,
  service: ParsedService,
  loadBalancer: Tagged<LoadBalancer>,
  targetGroups: Tagged<TargetGroup>[],
): Promise<Admission[]> {
  const { config } = service;
  if (config?.values.manageNodeRules === false) return [];
  const backends: Configured[] = [
    ...(config?.listeners ?? []).map(({ targetGroup }) => ({
      ...targetGroup,
      healthCheck: targetGroup.health.check,
    })),
    ...(await pMap(servingGroups(targetGroups, service), (each) => asItIs(snapshot, each), {
      concurrency: 4,
    })),
  ];
  const byName = service.spec.ports.some(({ targetPort }) => typeof targetPort === 'string');
  const slices =
    byName && backends.some((each) => each.targetType === 'ip') ? await snapshot.slices(service) : [];
  const portsOf = (backend: CheckedBackend): number[] => trafficPorts(backend, service, slices);

  // With security groups of the user's own, the Service's source ranges have not been read.
  if (!config || config.values.securityGroups) {
    const present = [...directRulesIn(await snapshot.inventory.securityGroups(), snapshot.cluster).values()];
    return backends.map((each) => ({ ...each, rules: standingRules(each, portsOf(each), present.flat()) }));
  }
  const origin = originOf(loadBalancer.tags);
  const senders = {
    clients: clientsOf(config, origin),
    subnets: await readSubnetRanges(snapshot, loadBalancer, config.values.subnets),
    dualStack: [loadBalancer, config.values].some(({ ipAddressType }) => ipAddressType === 'dualstack'),
    pathMtuDiscovery: config.values.pathMtuDiscovery ?? origin?.controller === 'cloud-provider',
  };
  return backends.map((each) => ({
    ...each,
    rules: directRules(each, portsOf(each), {
      ...senders,
      preservesClientIp: preservesClientIp(each, each.attributes),
    }),
  }));
}

/** Whom a Service's targets must admit. Without `owned`, it is taken to have what it asks for, security groups included. */
export async function readAdmissions(
  snapshot: ClusterSnapshot,
  service: ParsedService,
  owned?: ServiceResources,
): Promise<Admission[]> {
  const loadBalancer = owned && fromListings(owned, service).loadBalancer;
  if (loadBalancer && hasNoGroups(loadBalancer)) {
    return readDirectAdmissions(snapshot, service, loadBalancer, owned.targetGroups);
  }
  const backendGroup = findBackendGroup(await snapshot.inventory.securityGroups(), snapshot.cluster);
  return backendsToAdmit(service, owned, backendGroup?.id);
}

/** Whether a Service's NLB may be one without security groups. In a cluster that has no direct rule, it costs no call. */
export async function mayLackGroups(
  { inventory, cluster }: ClusterSnapshot,
  { hostname }: ParsedService,
): Promise<boolean> {
  if (directRulesIn(await inventory.securityGroups(), cluster).size === 0) return false;
  return (await inventory.loadBalancers()).some((each) => hasNoGroups(each) && each.dnsName === hostname);
}
