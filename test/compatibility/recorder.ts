import { isDeepStrictEqual } from 'node:util';
import { differenceWith } from 'es-toolkit';
import type { Rule } from '../../demo/world/aws/records.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import type { WorldOptions } from '../../demo/world/world.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { Handovers } from '../adopt/fixture.ts';
import { madeBy, type Recording, type Write } from './recording.ts';
import { SETTINGS, SITE_ACTIONS } from './site.ts';

type SiteActions = typeof SITE_ACTIONS;

/** Takes a new `Recorder` to the moment at which the release is replaced. */
export interface Situation {
  options?: Recording['options'];
  play(world: Recorder): Promise<unknown>;
}

function permissionOf({ protocol, from, to, peer, description: Description }: Rule) {
  const source = peer.startsWith('sg-')
    ? { UserIdGroupPairs: [{ GroupId: peer, Description }] }
    : { IpRanges: [{ CidrIp: peer, Description }] };
  return { IpProtocol: protocol, FromPort: from, ToPort: to, ...source };
}

/** A world that notes every write to its cloud: berth's, the operator's and the other controllers'. */
export class Recorder extends Handovers {
  readonly #writes: Write[] = [];
  readonly #options: Recording['options'];
  #isInWrite = false;

  constructor(options?: Recording['options'], handlers?: WorldOptions['handlers']) {
    super({ nodes: 0, ...options, settings: { ...SETTINGS, ...options?.settings }, handlers });
    this.#options = options;
    this.#noteSdkCalls();
    this.#noteDirectCalls();
    this.#noteEditsOfRules();
  }

  /** Two nodes, a pod of `web`, health checks that take time, and a running berth. */
  static async begin(options?: Recording['options']) {
    const world = new Recorder(options);
    world.cloud.timing.targetInitialMs = 20 * SECOND;
    world.add('layout', undefined);
    for (const name of ['a', 'b']) world.add('node', name);
    world.add('pod', { name: 'web-1', labels: { app: 'web' } });
    return world.start();
  }

  add<A extends keyof SiteActions>(action: A, input: Parameters<SiteActions[A]>[1]): string[] {
    const made = this.#asOneWrite(() => SITE_ACTIONS[action](this, input as never));
    this.#note('site', action, input, made);
    return made;
  }

  async create(...service: Parameters<typeof serviceManifest>) {
    this.cluster.apply(serviceManifest(...service));
    await this.settle();
  }

  /** Adds annotations, and lets no time pass. */
  annotate(name: string, annotations: Record<string, string>) {
    const added = serviceManifest(name, {}, annotations).metadata.annotations;
    this.cluster.edit(name, ({ metadata }) => Object.assign(metadata.annotations!, added));
  }

  /** Lets time pass until a message in this queue contains `text`. */
  untilQueued(queue: 'work' | 'delay', text: string) {
    const isQueued = () => this.stack![queue].messages.some(({ body }) => body.includes(text));
    return this.clock.until(isQueued, 20 * MINUTE);
  }

  /** All that is stored at this moment. A message that is being handled is still in its queue. */
  recording(): Recording {
    const { cloud, cluster, clock, stack } = this;
    const delayed = stack?.delay.messages ?? [];
    return {
      time: clock.now(),
      clusterUid: cluster.uid,
      options: this.#options,
      timing: { ...cloud.timing },
      writes: [...this.#writes],
      services: cluster.services(),
      pods: cluster.pods(),
      events: cluster.events().filter(({ type }) => type === 'Warning'),
      targetgroupbindings: cluster.store.all('targetgroupbindings'),
      queued: {
        work: (stack?.work.messages ?? []).map(({ body }) => body),
        delay: delayed.filter(({ visibleAt }) => visibleAt <= clock.now()).map(({ body }) => body),
        later: delayed.flatMap(({ body, visibleAt: due }) => (due > clock.now() ? { body, due } : [])),
      },
    };
  }

  #note(service: Write['service'], action: string, input: unknown, made: string[]) {
    this.#writes.push({ service, action, input, made, at: this.clock.now() });
  }

  #asOneWrite<T>(write: () => T): T {
    this.#isInWrite = true;
    try {
      return write();
    } finally {
      this.#isInWrite = false;
    }
  }

  #noteSdkCalls() {
    this.cloud.intercept(async ({ service, action, input, write }, proceed) => {
      const output = await this.#asOneWrite(proceed);
      if (write) this.#note(service as Write['service'], action, input, madeBy(action, output));
      return output;
    });
  }

  #noteDirectCalls() {
    for (const service of ['ec2', 'elb'] as const) {
      const operations: Record<string, (input: any) => object> = this.cloud[service];
      for (const [action, call] of Object.entries(operations)) {
        if (action.startsWith('Describe')) continue;
        operations[action] = (input) => {
          const output = this.#asOneWrite(() => call(input));
          this.#note(service, action, input, madeBy(action, output));
          return output;
        };
      }
    }
  }

  /** The models of other controllers edit a security group's record. This notes the requests that do the same. */
  #noteEditsOfRules() {
    const { securityGroups } = this.cloud;
    const update = securityGroups.update.bind(securityGroups);
    securityGroups.update = (GroupId, changes) => {
      const before = securityGroups.get(GroupId)!.ingress;
      const after = (!this.#isInWrite && changes.ingress) || before;
      const requests = {
        RevokeSecurityGroupIngress: differenceWith(before, after, isDeepStrictEqual),
        AuthorizeSecurityGroupIngress: differenceWith(after, before, isDeepStrictEqual),
      };
      for (const [action, rules] of Object.entries(requests)) {
        if (rules.length === 0) continue;
        this.#note('ec2', action, { GroupId, IpPermissions: rules.map(permissionOf) }, []);
      }
      return update(GroupId, changes);
    };
  }
}
