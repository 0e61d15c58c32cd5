import type { EksAccess } from '../aws/eks.ts';
import type { Inventory } from '../aws/inventory.ts';
import { evidenceOfClusterGone } from '../cluster.ts';
import { assessRemains } from '../inspect/remains.ts';
import type { Owned } from '../model/cloud.ts';
import {
  asBalancer,
  asSecurityGroup,
  asTargetGroup,
  inOrder,
  rulesIn,
  type Estate,
  type Lot,
} from '../model/estate.ts';
import { afterUsers, type Finding, type Status } from '../model/findings.ts';
import type { ClusterIdentity } from '../model/names.ts';
import { findBackendGroup, isOwnNodeRule } from '../model/node-rules.ts';
import type { Service } from '../model/objects.ts';
import { clusterOf, keyOf } from '../model/ownership.ts';
import { evidenceFrom, type Evidence, type Fate } from '../model/retirement.ts';
import { fullName, isWanted } from '../model/service.ts';
import type { Settings } from '../model/settings.ts';
import type { Tags } from '../model/tags.ts';

/** What berth made for one key. */
export interface Holding {
  cluster: ClusterIdentity;
  /** `namespace/name`. Absent for a cluster's backend group. */
  service?: string;
  owned: Owned;
}

interface Judged extends Holding {
  fate: Fate;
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
export async function readHoldings(
  inventory: Inventory,
  { clusterName, vpcId }: Settings,
): Promise<Holding[]> {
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

  const holdings = new Map<string, Holding>();
  const holding = (tags: Tags, service: string | undefined): Owned | undefined => {
    const cluster = clusterOf(tags);
    if (cluster?.name !== clusterName) return undefined;
    const id = `${cluster.uid} ${service}`;
    const found = holdings.get(id) ?? {
      cluster,
      service,
      owned: { loadBalancers: [], targetGroups: [], securityGroups: [] },
    };
    holdings.set(id, { ...found, cluster: cluster.arn ? cluster : found.cluster });
    return found.owned;
  };
  const ofService = (tags: Tags): Owned | undefined => {
    const key = keyOf(tags, clusterName);
    return key && holding(tags, fullName(key));
  };
  for (const each of loadBalancers) ofService(each.tags)?.loadBalancers.push(each);
  for (const each of targetGroups) ofService(each.tags)?.targetGroups.push(each);
  for (const each of lists[2]) {
    const cluster = clusterOf(each.tags);
    (cluster && findBackendGroup([each], cluster)
      ? holding(each.tags, undefined)
      : ofService(each.tags)
    )?.securityGroups.push(each);
  }
  return [...holdings.values()];
}

/** The backend group goes with berth's rules that cite it, and after the load balancers that carry it. */
export function lotOf({ service, owned }: Holding, estate: Estate): Lot {
  const shared = service ? [] : owned.securityGroups.map(({ id }) => id);
  return {
    maker: 'berth',
    service,
    resources: inOrder([
      ...owned.loadBalancers.map(asBalancer),
      ...owned.targetGroups.map(asTargetGroup),
      ...owned.securityGroups.map(asSecurityGroup),
      ...shared.flatMap((id) => rulesIn(estate.securityGroups, (rule) => isOwnNodeRule(rule, id))),
    ]),
    users: estate.balancers.filter(({ securityGroups }) => securityGroups.some((id) => shared.includes(id))),
  };
}

function statusOf({ evidence, spared }: Judged): Status {
  if (!evidence) return 'in-use';
  if (evidence.weight === 'none') return 'unknown';
  return spared ? 'kept' : 'orphaned';
}

/** What becomes of each holding. This only nominates: a pass weighs the evidence again before it acts. */
export async function judgeHoldings(
  holdings: Holding[],
  estate: Estate,
  answer: Answer | undefined,
  inventory: Inventory,
  eks: EksAccess,
  settings: Settings,
): Promise<Finding[]> {
  const services = new Map(answer?.services.map((service) => [fullName(service), service]));
  const formerClusters = new Map<string, Promise<Evidence>>();

  /** Looks past the grace period too, so that what is going to be retained is never called an orphan. */
  const weigh = async (holding: Holding, evidence: Evidence, service?: Service): Promise<Judged> => {
    const after = async (graceSeconds: number): Promise<Fate> =>
      (await assessRemains(inventory, holding.owned, evidence, { service, graceSeconds })).fate;
    const fate = await after(settings.graceSeconds);
    const { action, why } = fate.due ? await after(0) : fate;
    return { ...holding, evidence, fate: { ...fate, why }, spared: action !== 'delete' };
  };

  const judge = async (holding: Holding): Promise<Judged> => {
    const { cluster, service: name, owned } = holding;
    if (cluster.uid !== answer?.cluster.uid) {
      const id = `${cluster.uid} ${cluster.arn}`;
      const pending = formerClusters.get(id) ?? evidenceOfClusterGone(cluster, answer?.cluster, eks);
      formerClusters.set(id, pending);
      return weigh(holding, await pending);
    }
    if (name === undefined) {
      const inUse = answer.services.some((service) => isWanted(service, settings));
      if (inUse) return { ...holding, fate: { action: 'keep', why: 'Services use it' } };
      const evidence: Evidence = { weight: 'certain', text: 'no Service wants a load balancer' };
      return { ...holding, evidence, fate: { action: 'delete', why: evidence.text } };
    }
    const service = services.get(name);
    if (service && isWanted(service, settings)) {
      return { ...holding, fate: { action: 'keep', why: `Service ${name} uses it` } };
    }
    return weigh(holding, evidenceFrom(owned, name, service), service);
  };

  const findings: Finding[] = [];
  for (const holding of holdings) {
    const judged = await judge(holding);
    const former = holding.cluster.uid === answer?.cluster.uid ? undefined : holding.cluster;
    findings.push({ ...lotOf(holding, estate), status: statusOf(judged), fate: judged.fate, former });
  }
  return afterUsers(findings);
}
