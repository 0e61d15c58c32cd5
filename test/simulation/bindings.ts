import { SECOND } from '../../shared/core/clock.ts';
import { healthOf, registered } from '../../demo/world/aws/elb-targets.ts';
import type { Target } from '../../demo/world/aws/records.ts';
import type { KubeObject } from '../../demo/world/cluster.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { holds } from '../../demo/world/kube/endpoints.ts';
import { addStranger, ownersBalancer, ownersGroup, setConsent } from '../../demo/world/owners.ts';
import type { ClusterLife } from './cluster-life.ts';
import { type BindingAction, BOUND, type BoundName } from './history.ts';
import { CLUSTER_NAME, type Stage } from './stage.ts';

// Services in target groups that Terraform owns: what people do to them, and what must hold.

const ANNOTATION = 'berth/target-groups';
const KINDS = { nodes: 'instance', pods: 'ip' } as const;

interface OwnersGroup {
  arn: string;
  name: string;
  service: BoundName;
  /** A machine that served before the Service came. */
  stranger: string;
  consents: boolean;
  consentChangedAt: number;
  /** Whether one of the cluster's targets has ever been seen healthy in it. */
  wasTakenOver: boolean;
  /** Berth may have lost its right to empty it, or its record of it. */
  mayKeepTargets: boolean;
}

const namesIn = (service: KubeObject | undefined): string[] =>
  service?.metadata.deletionTimestamp
    ? []
    : (service?.metadata.annotations?.[ANNOTATION]?.match(/(?<==)[\w-]+/g) ?? []);

export const isBound = (service: KubeObject | undefined) => namesIn(service).length > 0;

/** One NLB, which has a group of each target type for each Service. */
export class Bindings {
  readonly groups: OwnersGroup[] = [];
  readonly #stage: Stage;
  readonly #life: ClusterLife;
  readonly #edge: ReturnType<typeof ownersBalancer>;

  constructor(stage: Stage, life: ClusterLife) {
    this.#stage = stage;
    this.#life = life;
    this.#edge = ownersBalancer(life);
    for (const service of Object.keys(BOUND) as BoundName[]) {
      for (const [kind, targetType] of Object.entries(KINDS)) {
        const [name, accepts] = [`${service}-${kind}`, `${CLUSTER_NAME}/default/${service}`];
        const arn = ownersGroup(life, name, {
          accepts,
          targetType,
          behind: this.#edge,
          port: 81 + this.groups.length,
        });
        const state = {
          consents: true,
          consentChangedAt: -Infinity,
          wasTakenOver: false,
          mayKeepTargets: false,
        };
        this.groups.push({ arn, name, service, stranger: addStranger(life, arn), ...state });
      }
    }
    this.#guard();
  }

  perform(action: BindingAction) {
    const { cluster } = this.#life;
    const { bound: name } = action;
    const [service, groups] = [cluster.service(name), this.groups.filter((each) => each.service === name)];
    switch (action.kind) {
      case 'bind': {
        // Without the annotation, a LoadBalancer Service would get an NLB, which the other histories cover.
        const type = action.groups.length === 0 && action.type === 'LoadBalancer' ? 'NodePort' : action.type;
        const value = action.groups.map((each) =>
          each === 'wrong port' ? `81=${name}-nodes` : `80=${name}-${each}`,
        );
        const spec = {
          type,
          selector: { app: BOUND[name] },
          ...(type !== 'LoadBalancer' && { loadBalancerClass: undefined }),
        };
        // After a forced delete, only a sweep that finds no Service knows what to empty.
        if (!service) for (const each of groups) each.mayKeepTargets ||= this.#own(each).length > 0;
        this.#stage.count('edit of a bound Service');
        return cluster.apply(
          serviceManifest(name, spec, { 'simulation/shape': '{}', [ANNOTATION]: value.join() }),
        );
      }
      case 'delete bound':
        return service && cluster.delete(name);
      case 'force delete bound':
        return service && cluster.forceDelete(name);
      case 'withdraw consent': {
        const group = groups[action.which % groups.length]!;
        const set = (consents: boolean) => {
          setConsent(this.#life, group.arn, consents ? `${CLUSTER_NAME}/default/${name}` : undefined);
          Object.assign(group, { consents, consentChangedAt: this.#stage.clock.now(), mayKeepTargets: true });
        };
        this.#stage.count('withdrawn consent');
        set(false);
        return this.#stage.later(action.seconds * SECOND, () => set(true));
      }
    }
  }

  #targets({ arn }: OwnersGroup) {
    return registered(this.#life.cloud.targetGroups.get(arn)!);
  }

  #own(group: OwnersGroup) {
    return this.#targets(group).filter(({ id }) => id !== group.stranger);
  }

  #isHealthy({ arn }: OwnersGroup, target: Target) {
    const { cloud } = this.#life;
    return (
      healthOf(cloud, cloud.targetGroups.get(arn)!, target, cloud.loadBalancers.get(this.#edge.arn)).State ===
      'healthy'
    );
  }

  #backends(service: KubeObject, { arn }: OwnersGroup, since?: number) {
    return this.#life.backends(service, this.#life.cloud.targetGroups.get(arn)!, since);
  }

  /** Whether the Service asks for the group in a way that can work. */
  #asksFor(service: KubeObject | undefined, { name }: OwnersGroup): service is KubeObject {
    const fits = name.endsWith('pods') || service?.spec.type !== 'ClusterIP';
    return (
      namesIn(service).includes(name) && fits && !service!.metadata.annotations![ANNOTATION]!.includes('81=')
    );
  }

  /** The healthy targets that have been a Service's, in a group that it has asked for, since `since`. */
  #steady(group: OwnersGroup, since: number) {
    const [service, ...later] = this.#life.versionsSince(group.service, since);
    if (later.length > 0 || !this.#asksFor(service, group)) return [];
    const backends = this.#backends(service, group, since);
    const port = group.name.endsWith('pods') ? 8080 : service.spec.ports[0].nodePort;
    return this.#own(group).filter(
      (each) => backends.includes(each.id) && each.port === port && this.#isHealthy(group, each),
    );
  }

  #guard() {
    const stage = this.#stage;
    stage.cloud.intercept((call, proceed) => {
      for (const each of this.groups) {
        each.wasTakenOver ||= this.#own(each).some((one) => this.#isHealthy(each, one));
      }
      if (!call.write) return proceed();
      const since = stage.instances.get(call.caller)!.began - stage.history.weather.lagSeconds * SECOND;
      const fail = (invariant: string, what: string) =>
        stage.violate(invariant, `${call.action} by ${call.caller}: ${what}`);
      const before = this.groups.map((each) => this.#steady(each, since).map(({ id }) => id));
      const written = this.groups.find(({ arn }) => JSON.stringify(call.input).includes(arn));
      const hadStranger = written && this.#targets(written).some(({ id }) => id === written.stranger);
      const outcome = proceed();

      if (written && !/^(Der|R)egisterTargets$/.test(call.action)) {
        fail('only targets change in a bound group', written.name);
      }
      if (written && !written.consents && written.consentChangedAt < since) {
        fail('nothing is written without consent', written.name);
      }
      if (
        hadStranger &&
        !written.wasTakenOver &&
        !this.#targets(written).some(({ id }) => id === written.stranger)
      ) {
        fail('what berth finds goes only once its own is healthy', written.name);
      }
      for (const [index, group] of this.groups.entries()) {
        const after = this.#steady(group, since).map(({ id }) => id);
        const lost = before[index]!.filter((id) => !after.includes(id));
        if (lost.length > 0 && !group.mayKeepTargets) {
          fail(
            'no write breaks a path that worked and is still wanted',
            `${group.name} loses ${lost.join()}`,
          );
        }
      }
      return outcome;
    });
  }

  /** What is still wrong, once the faults have stopped. */
  problems(): string[] {
    const { cluster, cloud } = this.#life;
    const problems: string[] = [];
    for (const group of this.groups) {
      const service = cluster.service(group.service);
      const ids = this.#own(group).map(({ id }) => id);
      if (this.#asksFor(service, group)) {
        const wanted = this.#backends(service, group);
        const isRight =
          wanted.length === 0 ||
          (this.#steady(group, Infinity).length === wanted.length &&
            this.#targets(group).length === wanted.length);
        if (!isRight) {
          problems.push(
            `${group.name} has ${cloud.targetsOf(group.arn).join()}, not ${wanted.join()} all healthy`,
          );
        }
        continue;
      }
      // A group goes on as it was beside a wrong entry, and until its successor has a healthy target.
      const mayStay = isBound(service) && cluster.condition(group.service)?.status !== 'True';
      const left = ids.filter((id) => service ?? this.#isOfCluster(id));
      if (left.length > 0 && !mayStay && !(service && group.mayKeepTargets)) {
        problems.push(`${group.name} still has ${left.join()}`);
      }
    }
    for (const name of Object.keys(BOUND)) {
      problems.push(...this.#statusProblems(name).map((each) => `${name} ${each}`));
    }

    const rules = cloud.securityGroups
      .all()
      .flatMap(({ ingress }) => ingress.filter(({ peer }) => peer === this.#edge.groupId));
    if (rules.length > 0 && !cluster.services().some(isBound)) {
      problems.push('a rule for the NLB edge is left');
    }
    return problems;
  }

  #isOfCluster(id: string) {
    const { cluster } = this.#life;
    return (
      cluster.nodes().some(({ spec }) => spec.providerID.endsWith(id)) ||
      cluster.pods().some(({ status }) => status.podIP === id)
    );
  }

  #statusProblems(name: string): string[] {
    const { cluster } = this.#life;
    const service = cluster.service(name);
    if (!service) return [];
    if (!isBound(service)) {
      return service.metadata.finalizers?.length || service.status.conditions?.length
        ? ['is not released']
        : [];
    }

    const groups = namesIn(service).map((each) => this.groups.find((group) => group.name === each));
    const condition = cluster.condition(name);
    if (!groups.every((each) => each && this.#asksFor(service, each))) {
      return /^(Invalid|Blocked)$/.test(condition?.reason)
        ? []
        : [`is wrong, and says ${JSON.stringify(condition)}`];
    }
    if (groups.some((each) => this.#backends(service, each!).length === 0)) return [];
    const hostname = service.spec.type === 'LoadBalancer' ? this.#edge.hostname : undefined;
    const gated = groups.some((each) => each!.name.endsWith('pods')) ? this.#life.pods(service) : [];
    return [
      ...(condition?.status === 'True' ? [] : [`says ${JSON.stringify(condition)}`]),
      ...(cluster.hostname(name) === hostname ? [] : [`publishes ${cluster.hostname(name)}`]),
      ...gated
        .filter((pod) => !holds(pod, 'Ready'))
        .map(({ metadata }) => `keeps the gate of ${metadata.name} closed`),
    ];
  }
}
