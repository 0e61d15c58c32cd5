// The cluster and the VPC as they would be after a change, so that a dry run can ask the engine what it would do.
import { differenceBy, groupBy, memoize, omit, once, uniqBy } from 'es-toolkit';
import { emptyCache } from '../aws/cache.ts';
import { Inventory } from '../aws/inventory.ts';
import { ClusterSnapshot } from '../cluster/snapshot.ts';
import {
  type LoadBalancer,
  type Rule,
  ruleId,
  type Target,
  type TargetGroup,
  targetLabel,
} from '../model/aws.ts';
import type { Gateway, Routing } from '../model/gateway.ts';
import { type EndpointSlice, fullName, portIn, type ServiceName } from '../model/kubernetes.ts';
import type { Service } from '../model/service.ts';
import type { Step } from '../model/steps.ts';
import type { Tags } from '../model/tags.ts';

export interface Edit {
  before?: Service;
  after: Service;
}

/** The ports that Kubernetes will list in a slice. A named port's number is known only if the Service has it already. */
function slicePorts(slice: EndpointSlice, before: Service, after: Service): EndpointSlice['ports'] {
  return after.spec.ports.flatMap(({ name, targetPort }) => {
    const old = before.spec.ports.find((each) => each.targetPort === targetPort);
    const port = old ? portIn(slice, old.name) : targetPort;
    return typeof port === 'number' ? { name, port } : [];
  });
}

/** The VPC after some steps. What the steps create is left out, because it has no id yet. */
export class Projected extends Inventory {
  override readonly securityGroups: Inventory['securityGroups'];
  override readonly loadBalancers: Inventory['loadBalancers'];
  override readonly targetGroups: Inventory['targetGroups'];
  override readonly tags: Inventory['tags'];
  override readonly targets: Inventory['targets'];
  override readonly groupAttributes: Inventory['groupAttributes'];
  override readonly listeners: Inventory['listeners'];
  override readonly freshSubnets: Inventory['freshSubnets'];
  override readonly instances: Inventory['instances'];
  override readonly addressGroups: Inventory['addressGroups'];

  constructor(live: Inventory, steps: Step[]) {
    super(live.aws, live.clusterName, emptyCache(live.aws.clock));
    const byId = groupBy(steps, ({ on }) => on.id ?? '');
    const fold = <T>(id: string, start: T, change: (value: T, step: Step) => T): T =>
      (byId[id] ?? []).reduce(change, start);
    const stays = (id: string): boolean => !byId[id]?.some(({ kind }) => kind === 'delete');
    const changed = <T extends { arn: string }>(all: T[]): T[] =>
      all
        .filter(({ arn }) => stays(arn))
        .map((each) => fold(each.arn, each, (value, step) => ({ ...value, ...fieldsSetBy(step) })));
    this.securityGroups = once(async () =>
      (await live.securityGroups())
        .filter(({ id }) => stays(id))
        .map((each) => ({
          ...each,
          tags: fold(each.id, each.tags, retagged),
          ingress: fold(each.id, each.ingress, withRules),
        })),
    );
    this.loadBalancers = once(async () => changed(await live.loadBalancers()));
    this.targetGroups = once(async () => changed(await live.targetGroups()));
    this.tags = async (arns) =>
      new Map([...(await live.tags(arns))].map(([arn, tags]) => [arn, fold(arn, tags, retagged)]));
    this.targets = memoize(async (arn: string) => fold(arn, await live.targets(arn), withoutDeregistered));
    this.groupAttributes = async (arn) =>
      fold(arn, await live.groupAttributes(arn), (values, step) =>
        step.kind === 'set-attributes' ? { ...values, ...step.to } : values,
      );
    // A second reading could show a listener that the steps were planned without.
    this.listeners = live.listeners;
    this.freshSubnets = live.freshSubnets;
    this.instances = live.instances;
    this.addressGroups = live.addressGroups;
  }
}

function retagged(tags: Tags, step: Step): Tags {
  return step.kind === 'tag' ? { ...tags, ...step.to } : step.kind === 'untag' ? omit(tags, step.keys) : tags;
}

function withRules(rules: Rule[], step: Step): Rule[] {
  if (step.kind === 'grant') return [...rules, ...step.rules];
  return step.kind === 'revoke' ? differenceBy(rules, step.rules, ruleId) : rules;
}

function withoutDeregistered<T extends Target>(targets: T[], step: Step): T[] {
  return step.kind === 'deregister' ? differenceBy(targets, step.targets, targetLabel) : targets;
}

function fieldsSetBy(step: Step): Partial<LoadBalancer & TargetGroup> {
  switch (step.kind) {
    case 'set-subnets':
      return { subnetMappings: step.to };
    case 'set-ip-address-type':
      return { ipAddressType: step.to };
    case 'set-security-groups':
      return { securityGroups: step.to.map(({ id, name }) => id ?? name) };
    case 'set-health-check':
      return { healthCheck: step.to };
    default:
      return {};
  }
}

/** The cluster after some edits of Services and of Gateway API's objects, in the VPC that `inventory` shows. */
export class Preview extends ClusterSnapshot {
  override readonly services: ClusterSnapshot['services'];
  override readonly nodes: ClusterSnapshot['nodes'];
  override readonly targetInstances: ClusterSnapshot['targetInstances'];
  override readonly gateways: ClusterSnapshot['gateways'];
  override readonly gatewayClasses: ClusterSnapshot['gatewayClasses'];
  override readonly routing: ClusterSnapshot['routing'];
  readonly #live: ClusterSnapshot;
  readonly #edits: ReadonlyMap<string, Edit>;

  constructor(
    live: ClusterSnapshot,
    edits: Edit[],
    inventory = live.inventory,
    objects?: Routing & { gateways: Gateway[] },
  ) {
    super(live.settings, live.cluster, inventory);
    this.#live = live;
    this.#edits = new Map(edits.map((edit) => [fullName(edit.after), edit]));
    this.services = once(async () =>
      uniqBy([...edits.map(({ after }) => after), ...(await live.services())], fullName),
    );
    this.nodes = live.nodes;
    this.targetInstances = live.targetInstances;
    this.gateways = objects ? async () => objects.gateways : live.gateways;
    this.gatewayClasses = objects ? async () => objects.classes : live.gatewayClasses;
    this.routing = objects ? async () => objects : live.routing;
  }

  override hasNewFronts(): Promise<boolean> {
    return this.#live.hasNewFronts();
  }

  override async slices(service: ServiceName): Promise<EndpointSlice[]> {
    const slices = await this.#live.slices(service);
    const { before, after } = this.#edits.get(fullName(service)) ?? {};
    if (!before || !after || before === after) return slices;
    return slices.map((slice) => ({ ...slice, ports: slicePorts(slice, before, after) }));
  }
}
