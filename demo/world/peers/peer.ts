import { toPairs } from '../../../shared/aws/pairs.ts';
import type { Rule, Tags, TargetGroup } from '../aws/records.ts';
import type { KubeObject } from '../cluster.ts';
import { AWS_PREFIX, type Site } from '../fixtures.ts';
import { type Change, keyOf } from '../kube/store.ts';

export interface Check {
  protocol: 'TCP' | 'HTTP';
  port: string;
  interval: number;
}

export const annotated = (service: KubeObject, name: string) =>
  service.metadata.annotations?.[AWS_PREFIX + name];
export const pairsIn = (text = '') =>
  Object.fromEntries(text.split(',').flatMap((pair) => (pair ? [pair.trim().split('=')] : []))) as Tags;
export const idOfRule = ({ protocol, from, to, peer }: Rule) => [protocol, from, to, peer].join(' ');

/** The user's own security groups. Current releases of both controllers can write the node rules for those too. */
export const ownGroupsOf = (service: KubeObject) => annotated(service, 'security-groups')?.split(',');

export function rangesOf({ spec, metadata }: KubeObject): string[] | undefined {
  const ranges = metadata.annotations?.['service.beta.kubernetes.io/load-balancer-source-ranges'];
  return spec.loadBalancerSourceRanges ?? ranges?.split(',');
}

/** What the models of the two other controllers share: a work queue, and plain calls to the cloud. */
export abstract class Peer {
  /** How long a change takes to reach it. */
  delayMs = 300;
  /** Called after each of its changes to the cloud. */
  onWrite: (what: string) => void = () => {};
  running = false;
  protected readonly site: Site;
  readonly #queued = new Map<string, () => void>();
  readonly #listener = (change: Change) => this.notice(change);

  constructor(site: Site) {
    this.site = site;
  }

  protected abstract notice(change: Change): void;

  start() {
    this.running = true;
    const { store } = this.site.cluster;
    store.listeners.add(this.#listener);
    for (const resource of ['services', 'targetgroupbindings'] as const) {
      for (const object of store.all(resource)) this.notice({ resource, object, version: 0, deleted: false });
    }
    return this;
  }

  stop() {
    this.running = false;
    this.site.cluster.store.listeners.delete(this.#listener);
    for (const cancel of this.#queued.values()) cancel();
    this.#queued.clear();
  }

  /** Work that throws is tried again, ever less often, for as long as the controller runs. */
  protected enqueue(key: string, work: () => void, afterMs = this.delayMs) {
    if (this.#queued.has(key)) return;
    const run = () => {
      this.#queued.delete(key);
      try {
        work();
      } catch (error) {
        if (error instanceof TypeError) throw error;
        this.enqueue(`${key} again`, work, Math.min(Math.max(afterMs * 2, 5000), 300_000));
      }
    };
    this.#queued.set(key, this.site.cluster.clock.after(afterMs, run));
  }

  protected write<T>(what: string, act: () => T) {
    const result = act();
    this.onWrite(`the other controller's ${what}`);
    return result;
  }

  protected editService(key: string, change: (service: KubeObject) => unknown) {
    const service = structuredClone(this.site.cluster.service(key)!);
    change(service);
    this.site.cluster.put('services', service);
  }

  protected setFinalizer(service: KubeObject, name: string, present: boolean) {
    const others = (service.metadata.finalizers ?? []).filter((each) => each !== name);
    if (present === others.length < (service.metadata.finalizers?.length ?? 0)) return;
    this.editService(
      keyOf(service.metadata),
      ({ metadata }) => (metadata.finalizers = present ? [...others, name] : others),
    );
  }

  protected publish(key: string, hostname?: string) {
    if (!this.site.cluster.service(key)) return;
    const ingress = hostname && [{ hostname: hostname.toLowerCase() }];
    this.editService(key, ({ status }) => (status.loadBalancer = ingress ? { ingress } : {}));
  }

  protected createNlb(Name: string, isInternal: boolean, tags: Tags, groups: string[] = []) {
    const { cloud } = this.site;
    const input = {
      Name,
      Type: 'network' as const,
      Scheme: isInternal ? ('internal' as const) : ('internet-facing' as const),
      Subnets: isInternal ? cloud.layout.privateSubnets : cloud.layout.publicSubnets,
      SecurityGroups: groups.length > 0 ? groups : undefined,
      Tags: toPairs(tags),
    };
    return this.write('CreateLoadBalancer', () => cloud.elb.CreateLoadBalancer(input)).LoadBalancers[0]!
      .LoadBalancerArn;
  }

  protected createTargetGroup(Name: string, protocol: string, Port: number, type: string, tags: Tags) {
    const { cloud } = this.site;
    const input = {
      Name,
      Protocol: protocol as 'TCP',
      Port,
      TargetType: type as 'ip',
      VpcId: cloud.layout.vpcId,
    };
    return cloud.elb.CreateTargetGroup({ ...input, Tags: toPairs(tags) }).TargetGroups[0]!.TargetGroupArn;
  }

  protected setCheck(TargetGroupArn: string, { protocol, port, interval }: Check) {
    this.write('ModifyTargetGroup', () =>
      this.site.cloud.elb.ModifyTargetGroup({
        TargetGroupArn,
        HealthCheckProtocol: protocol,
        HealthCheckPort: port,
        HealthCheckIntervalSeconds: interval,
        HealthCheckTimeoutSeconds: 6,
        ...(protocol === 'HTTP' && { HealthCheckPath: '/healthz' }),
      }),
    );
  }

  protected listenersOf(arn: string) {
    return this.site.cloud.listeners.all().filter(({ loadBalancerArn }) => loadBalancerArn === arn);
  }

  protected forward(LoadBalancerArn: string, { port, protocol }: any, TargetGroupArn: string, tags: Tags) {
    const { elb } = this.site.cloud;
    const listener = this.listenersOf(LoadBalancerArn).find((each) => each.port === port);
    if (listener?.targetGroupArn === TargetGroupArn) return;
    const input = {
      Port: port,
      Protocol: protocol,
      DefaultActions: [{ Type: 'forward' as const, TargetGroupArn }],
    };
    this.write('change of a listener', () =>
      listener
        ? elb.ModifyListener({ ListenerArn: listener.id, ...input })
        : elb.CreateListener({ LoadBalancerArn, ...input, Tags: toPairs(tags) }),
    );
  }

  protected dropOtherListeners(arn: string, { spec }: KubeObject) {
    for (const { id, port, forward } of this.listenersOf(arn)) {
      if (spec.ports.some((each: any) => each.port === port)) continue;
      this.write('DeleteListener', () => this.site.cloud.elb.DeleteListener({ ListenerArn: id }));
      for (const { arn: TargetGroupArn } of forward) {
        this.site.cloud.elb.DeleteTargetGroup({ TargetGroupArn });
      }
    }
  }

  protected setTargets({ id: TargetGroupArn }: Pick<TargetGroup, 'id'>, wanted: string[]) {
    const { cloud } = this.site;
    const have = cloud.targetsOf(TargetGroupArn);
    const [extra, missing] = [
      have.filter((id) => !wanted.includes(id)),
      wanted.filter((id) => !have.includes(id)),
    ];
    const input = (ids: string[]) => ({ TargetGroupArn, Targets: ids.map((Id) => ({ Id })) });
    if (extra.length > 0) this.write('DeregisterTargets', () => cloud.elb.DeregisterTargets(input(extra)));
    if (missing.length > 0) this.write('RegisterTargets', () => cloud.elb.RegisterTargets(input(missing)));
  }

  protected rulesOf(groupId = this.site.cloud.layout.nodeGroupId) {
    return this.site.cloud.securityGroups.get(groupId)!.ingress;
  }

  /** As both controllers do, it revokes first. `seen` are the rules as it believes them to be. */
  protected setRules(
    groupId: string,
    wanted: Rule[],
    isOwn: (rule: Rule) => boolean,
    seen = this.rulesOf(groupId),
  ) {
    const { securityGroups } = this.site.cloud;
    const lacks = (rules: Rule[], rule: Rule) => !rules.some((each) => idOfRule(each) === idOfRule(rule));
    const extra = seen.filter((rule) => isOwn(rule) && lacks(wanted, rule));
    const kept = this.rulesOf(groupId).filter((rule) => lacks(extra, rule));
    if (extra.length > 0) this.write('revoke', () => securityGroups.update(groupId, { ingress: kept }));
    const missing = wanted.filter(
      (rule, index) => lacks(seen, rule) && lacks([...kept, ...wanted.slice(0, index)], rule),
    );
    if (missing.length > 0) {
      this.write('grant', () => securityGroups.update(groupId, { ingress: [...kept, ...missing] }));
    }
    return extra.length + missing.length > 0;
  }

  protected subnetRanges(arn: string) {
    const { cloud } = this.site;
    return cloud.loadBalancers.get(arn)!.mappings.map(({ subnetId }) => cloud.subnets.get(subnetId)!.cidr);
  }
}
