import type { EksAccess } from '../aws/eks.ts';
import type { Inventory } from '../aws/inventory.ts';
import type { Settings } from '../core/settings.ts';
import type { ServiceResources } from '../model/aws.ts';
import type { Service } from '../model/kubernetes.ts';
import type { ClusterIdentity } from '../model/names.ts';
import { clusterOf, findBackendGroup, isOwnNodeRule, serviceOwnerOf } from '../model/owner-tags.ts';
import { fullName, isWanted } from '../model/service.ts';
import type { Tags } from '../model/tags.ts';
import { evidenceOfClusterGone } from '../observe/evidence.ts';
import { assessUnclaimed } from '../observe/unclaimed.ts';
import { type Decision, type Evidence, evidenceFrom } from '../ownership/decide.ts';
import { afterUsers, type Finding, type FindingStatus } from '../ownership/findings.ts';
import {
  asBalancer,
  asSecurityGroup,
  asTargetGroup,
  inOrder,
  type ResourceSet,
  rulesIn,
  type VpcInventory,
} from '../ownership/resources.ts';

/** What berth made for one key. */
export interface OwnedResources {
  cluster: ClusterIdentity;
  /** `namespace/name`. Absent for a cluster's backend group. */
  service?: string;
  owned: ServiceResources;
}

interface Judged extends OwnedResources {
  decision: Decision;
  /** Absent while a wanted Service uses it. */
  evidence?: Evidence;
  /** Whether it is retained, or will be once the grace period is over. */
  spared?: boolean;
}

/** The cluster that answers, with its complete list of Services. */
export interface Answer {
  cluster: ClusterIdentity;
  services: Service[];
}

/** Everything in the VPC that berth made for a cluster of this name. */
export async function readOwnedResources(
  inventory: Inventory,
  { clusterName, vpcId }: Settings,
): Promise<OwnedResources[]> {
  const inVpc = <T extends { vpcId: string }>(all: T[]): T[] => all.filter((each) => each.vpcId === vpcId);
  const lists = await Promise.all([
    inventory.loadBalancers(),
    inventory.targetGroups(),
    inventory.securityGroups(),
  ]);
  const [loadBalancers, targetGroups] = await Promise.all([
    inventory.tagged(inVpc(lists[0])),
    inventory.tagged(inVpc(lists[1])),
  ]);

  const allOwned = new Map<string, OwnedResources>();
  const own = (tags: Tags, service: string | undefined): ServiceResources | undefined => {
    const cluster = clusterOf(tags);
    if (cluster?.name !== clusterName) return undefined;
    const id = `${cluster.uid} ${service}`;
    const found = allOwned.get(id) ?? {
      cluster,
      service,
      owned: { loadBalancers: [], targetGroups: [], securityGroups: [] },
    };
    allOwned.set(id, { ...found, cluster: cluster.arn ? cluster : found.cluster });
    return found.owned;
  };
  const ofService = (tags: Tags): ServiceResources | undefined => {
    const key = serviceOwnerOf(tags, clusterName);
    return key && own(tags, fullName(key));
  };
  for (const each of loadBalancers) ofService(each.tags)?.loadBalancers.push(each);
  for (const each of targetGroups) ofService(each.tags)?.targetGroups.push(each);
  for (const each of lists[2]) {
    const cluster = clusterOf(each.tags);
    (cluster && findBackendGroup([each], cluster)
      ? own(each.tags, undefined)
      : ofService(each.tags)
    )?.securityGroups.push(each);
  }
  return [...allOwned.values()];
}

/** The backend group goes with berth's rules that cite it, and after the load balancers that carry it. */
export function resourceSetOf({ service, owned }: OwnedResources, vpcInventory: VpcInventory): ResourceSet {
  const shared = service ? [] : owned.securityGroups.map(({ id }) => id);
  return {
    maker: 'berth',
    service,
    resources: inOrder([
      ...owned.loadBalancers.map(asBalancer),
      ...owned.targetGroups.map(asTargetGroup),
      ...owned.securityGroups.map(asSecurityGroup),
      ...shared.flatMap((id) => rulesIn(vpcInventory.securityGroups, (rule) => isOwnNodeRule(rule, id))),
    ]),
    users: vpcInventory.balancers.filter(({ securityGroups }) =>
      securityGroups.some((id) => shared.includes(id)),
    ),
  };
}

function statusOf({ evidence, spared }: Judged): FindingStatus {
  if (!evidence) return 'in-use';
  if (evidence.weight === 'none') return 'unknown';
  return spared ? 'kept' : 'orphaned';
}

/** What becomes of each holding. This only nominates: a pass weighs the evidence again before it acts. */
export async function decideOwn(
  allOwned: OwnedResources[],
  vpcInventory: VpcInventory,
  answer: Answer | undefined,
  inventory: Inventory,
  eks: EksAccess,
  settings: Settings,
): Promise<Finding[]> {
  const services = new Map(answer?.services.map((service) => [fullName(service), service]));
  const formerClusters = new Map<string, Promise<Evidence>>();

  /** Looks past the grace period too, so that what is going to be retained is never called an orphan. */
  const weigh = async (own: OwnedResources, evidence: Evidence, service?: Service): Promise<Judged> => {
    const after = async (graceSeconds: number): Promise<Decision> =>
      (await assessUnclaimed(inventory, own.owned, evidence, { service, graceSeconds })).decision;
    const decision = await after(settings.graceSeconds);
    const { action, why } = decision.due ? await after(0) : decision;
    return { ...own, evidence, decision: { ...decision, why }, spared: action !== 'delete' };
  };

  const judge = async (own: OwnedResources): Promise<Judged> => {
    const { cluster, service: name, owned } = own;
    if (cluster.uid !== answer?.cluster.uid) {
      const id = `${cluster.uid} ${cluster.arn}`;
      const pending = formerClusters.get(id) ?? evidenceOfClusterGone(cluster, answer?.cluster, eks);
      formerClusters.set(id, pending);
      return weigh(own, await pending);
    }
    if (name === undefined) {
      const inUse = answer.services.some((service) => isWanted(service, settings));
      if (inUse) return { ...own, decision: { action: 'keep', why: 'Services use it' } };
      const evidence: Evidence = { weight: 'certain', text: 'no Service wants a load balancer' };
      return { ...own, evidence, decision: { action: 'delete', why: evidence.text } };
    }
    const service = services.get(name);
    if (service && isWanted(service, settings)) {
      return { ...own, decision: { action: 'keep', why: `Service ${name} uses it` } };
    }
    return weigh(own, evidenceFrom(owned, name, service), service);
  };

  const findings: Finding[] = [];
  for (const own of allOwned) {
    const judged = await judge(own);
    const deletedCluster = own.cluster.uid === answer?.cluster.uid ? undefined : own.cluster;
    findings.push({
      ...resourceSetOf(own, vpcInventory),
      status: statusOf(judged),
      decision: judged.decision,
      deletedCluster,
    });
  }
  return afterUsers(findings);
}
