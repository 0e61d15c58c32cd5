import { CreateListenerCommand, DescribeTagsCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { call, writeElb } from '../../shared/aws/call.ts';
import { createListener } from '../../shared/aws/listeners.ts';
import { grant } from '../../shared/aws/security-groups.ts';
import { readTags } from '../../shared/aws/tags.ts';
import { listTargets, register } from '../../shared/aws/target-groups.ts';
import { ignoring } from '../../shared/core/failure.ts';
import {
  CannotTell,
  chain,
  loadBalancer,
  poll,
  securityGroup,
  type Site,
  TAGS,
  targetGroup,
  only,
  TCP_80,
  TCP_CHECK,
} from './site.ts';

/** What AWS's documentation leaves open. */
export interface Question<S = Site> {
  text: string;
  /** The answer that berth is built on. */
  assumed: boolean;
  ask: (site: S) => Promise<boolean>;
}

export const WEB_PORT = 8080;

/** A site that packets can reach, and whose instances serve HTTP on `WEB_PORT`. */
export interface LiveSite extends Site {
  /** Whether a server answers on port 80 of this host. */
  answers(host: string): Promise<boolean>;
}

export const TAG_QUESTIONS: Question[] = [
  {
    text: 'May one DescribeTags mix load balancers, target groups and listeners?',
    assumed: true,
    async ask(site) {
      const { balancer, group, listener } = await chain(site);
      const command = new DescribeTagsCommand({ ResourceArns: [balancer.arn, group.arn, listener] });
      const reply = await ignoring(['ValidationError'], call(site.aws, site.aws.elb, command));
      return reply?.TagDescriptions?.length === 3;
    },
  },
  {
    text: 'Does a repeated create put its tags on the existing resource?',
    assumed: false,
    async ask(site) {
      const { balancer, group, listener } = await chain(site);
      const tags = { repeated: 'yes' };
      // A refused repeat applies nothing.
      const refusals = ['DuplicateLoadBalancerName', 'DuplicateTargetGroupName', 'DuplicateListener'];
      await ignoring(refusals, loadBalancer(site, { tags }));
      await ignoring(refusals, targetGroup(site, { tags }));
      await ignoring(refusals, createListener(site.aws, balancer.arn, TCP_80, only(group.arn), tags));
      const found = [];
      for (const arn of [balancer.arn, group.arn, listener]) {
        found.push((await readTags(site.aws, [arn])).get(arn));
      }
      return found.some((each) => 'repeated' in each!);
    },
  },
];

/**
 * Whether a request gets through while the only target is `initial`. A silence counts only if a later request gets
 * through, which shows that the path is sound: an NLB whose targets have all failed sends traffic to them all.
 */
export async function answersWhileInitial(
  site: Site,
  state: () => Promise<string | undefined>,
  answers: () => Promise<boolean>,
): Promise<boolean> {
  const first = await state();
  if (first !== 'initial') throw new CannotTell(`the new target was ${first} at once`);
  return poll(site, 'a request to reach the target', async () =>
    (await answers()) ? (await state()) === 'initial' : undefined,
  );
}

export const HEALTH_QUESTIONS: Question<LiveSite>[] = [
  {
    text: 'Does a target group whose targets are all initial get traffic?',
    assumed: false,
    async ask(site) {
      const { aws } = site;
      const [{ id }, front] = [await site.launch(), await securityGroup(site)];
      await grant(aws, front.id, [{ protocol: 'tcp', from: 80, to: 80, source: '0.0.0.0/0' }]);
      await grant(aws, site.nodeGroup, [{ protocol: 'tcp', from: WEB_PORT, to: WEB_PORT, source: front.id }]);
      // The first instance is in the first zone.
      const subnetMappings = [{ ...site.subnetMappings[0]!, subnetId: site.publicSubnets[0]! }];
      const balancer = await loadBalancer(site, { scheme: 'internet-facing', subnetMappings }, [front.id]);
      // Nothing answers on this port, so traffic cannot come from a check that has passed unreported.
      const healthCheck = { ...TCP_CHECK, port: '9', interval: 30, unhealthyThreshold: 10 };
      const { arn } = await targetGroup(site, { port: WEB_PORT, healthCheck });
      await createListener(aws, balancer.arn, TCP_80, only(arn), TAGS);
      await register(aws, arn, [{ id, port: WEB_PORT }]);
      const state = async () => (await listTargets(aws, arn))[0]?.state;
      return answersWhileInitial(site, state, () => site.answers(balancer.dnsName));
    },
  },
  {
    text: 'Are the targets of a group at weight 0 checked?',
    assumed: true,
    async ask(site) {
      const { aws } = site;
      const [{ id }, balancer] = [await site.launch(), await loadBalancer(site)];
      const groups = [await targetGroup(site), await targetGroup(site, { name: 'idle' })];
      const TargetGroups = groups.map(({ arn }, index) => ({
        TargetGroupArn: arn,
        Weight: index === 0 ? 1 : 0,
      }));
      const DefaultActions = [{ Type: 'forward' as const, ForwardConfig: { TargetGroups } }];
      await writeElb(
        aws,
        new CreateListenerCommand({
          LoadBalancerArn: balancer.arn,
          Protocol: 'TCP',
          Port: 80,
          DefaultActions,
        }),
      );
      for (const { arn } of groups) await register(aws, arn, [{ id, port: WEB_PORT }]);

      const checked = (arn: string, settled: string[]) =>
        poll(site, 'the first health checks', async () => {
          const state = (await listTargets(aws, arn))[0]?.state ?? 'unlisted';
          return settled.includes(state) ? state !== 'unused' : undefined;
        });
      // The other group shows when the listener has taken effect.
      await checked(groups[0]!.arn, ['healthy', 'unhealthy']);
      return checked(groups[1]!.arn, ['healthy', 'unhealthy', 'unused']);
    },
  },
];
