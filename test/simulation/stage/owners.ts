// One NLB that Terraform owns, with a target group of each type for each Service that may be bound.
import { interfaceOf, isUp } from '../../../demo/world/aws/firewall.ts';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import { addStranger, ownersBalancer, ownersGroup } from '../../../demo/world/owners.ts';
import type { ClusterLife } from './cluster-life.ts';
import type { Scene } from './scene.ts';
import { CLUSTER_NAME, perStage, type Stage } from './stage.ts';

/** Each with the app whose pods it selects. */
export const BOUND = { shop: 'web', cart: 'api' } as const;
export type BoundName = keyof typeof BOUND;

export const TARGET_GROUPS = 'berth/target-groups';
const KINDS = { nodes: 'instance', pods: 'ip' } as const;

export interface OwnersGroup {
  arn: string;
  name: string;
  service: BoundName;
  /** A machine that served before the Service came. */
  stranger: string;
  /** The Service that the tag names now. */
  accepts?: string;
  consentChangedAt: number;
  /** Whether one of a cluster's targets has ever been seen healthy in it. */
  wasTakenOver: boolean;
  /** Until when each cluster's Service was last taking it over. berth is asked to replace what it finds in that time. */
  foundAt: Map<ClusterLife, number>;
  /** berth may have lost its right to empty it, or its record of it. */
  mayKeepTargets: boolean;
}

export const terraformOf = perStage(
  (): { groups: OwnersGroup[]; edge?: ReturnType<typeof ownersBalancer> } => ({ groups: [] }),
);

export const consentFor = (service: string) => `${CLUSTER_NAME}/default/${service}`;

/** Terraform runs when a history first needs it. */
export function groupsFor(scene: Scene, wanted: BoundName) {
  const owner = terraformOf(scene.stage);
  const behind = (owner.edge ??= ownersBalancer(scene));
  for (const [kind, targetType] of Object.entries(KINDS)) {
    const name = `${wanted}-${kind}`;
    if (owner.groups.some((each) => each.name === name)) continue;
    const port = 81 + owner.groups.length;
    const arn = ownersGroup(scene, name, { accepts: consentFor(wanted), targetType, behind, port });
    const state = {
      accepts: wanted,
      consentChangedAt: -Infinity,
      wasTakenOver: false,
      foundAt: new Map(),
      mayKeepTargets: false,
    };
    owner.groups.push({ arn, name, service: wanted, stranger: addStranger(scene, arn), ...state });
  }
  return owner.groups.filter(({ service }) => service === wanted);
}

/** Whether a bound group still sends traffic to a deleted cluster's machines, which then keep that cluster's rules. */
export function servesThroughRules(stage: Stage, life: ClusterLife) {
  const { cloud } = life;
  const isServing = (id: string) => life.hasHad(id) && isUp(cloud, interfaceOf(cloud, id));
  return (
    !!life.deletedAt && terraformOf(stage).groups.some(({ arn }) => cloud.targetsOf(arn).some(isServing))
  );
}

export const groupsNamedBy = (service: KubeObject | undefined): string[] =>
  service?.metadata.deletionTimestamp
    ? []
    : (service?.metadata.annotations?.[TARGET_GROUPS]?.match(/(?<==)[\w-]+/g) ?? []);

export const isBound = (service: KubeObject | undefined) => groupsNamedBy(service).length > 0;
