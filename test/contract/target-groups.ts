import { expect } from 'expect';
import { readAttributes, setAttributes } from '../../shared/aws/attributes.ts';
import { createListener, deleteListener } from '../../shared/aws/listeners.ts';
import { readTags } from '../../shared/aws/tags.ts';
import {
  deleteTargetGroup,
  deregister,
  listTargets,
  register,
  setHealthCheck,
} from '../../shared/aws/target-groups.ts';
import {
  chain,
  loadBalancer,
  TAGS,
  targetGroup,
  targetGroups,
  only,
  TCP_80,
  TCP_CHECK,
  type Cases,
  type Site,
} from './site.ts';

const HTTP_CHECK = {
  ...TCP_CHECK,
  protocol: 'HTTP',
  port: '10256',
  path: '/healthz',
  successCodes: '200-399',
  timeout: 6,
};

const node = async (site: Site) => ({ id: (await site.launch()).id, port: 30080 });

export const TARGET_GROUP_CASES: Cases = {
  async 'a new target group is listed as it was asked for'(site) {
    const { arn } = await targetGroup(site, { protocol: 'UDP', targetType: 'ip', healthCheck: HTTP_CHECK });
    expect(await targetGroups(site)).toEqual([
      {
        arn,
        name: `web${site.suffix}`,
        vpcId: site.aws.vpcId,
        protocol: 'UDP',
        port: 30080,
        targetType: 'ip',
        ipAddressType: 'ipv4',
        healthCheck: HTTP_CHECK,
        loadBalancerArns: [],
      },
    ]);
  },

  async 'a repeated create gives the existing target group, unless the settings differ'(site) {
    expect((await targetGroup(site)).arn).toBe((await targetGroup(site)).arn);
    await expect(targetGroup(site, { port: 1 })).rejects.toMatchObject({ code: 'DuplicateTargetGroupName' });
  },

  async 'a health check changes in place, from TCP to HTTP and back'(site) {
    const { arn } = await targetGroup(site);
    for (const check of [HTTP_CHECK, TCP_CHECK]) {
      await setHealthCheck(site.aws, arn, check);
      expect((await targetGroups(site))[0]!.healthCheck).toEqual(check);
    }
  },

  async 'an interval under five seconds is invalid'(site) {
    const healthCheck = { ...TCP_CHECK, interval: 3, timeout: 2 };
    await expect(targetGroup(site, { healthCheck })).rejects.toMatchObject({ kind: 'invalid' });
  },

  async "a target group's attribute reads back"(site) {
    const { arn } = await targetGroup(site);
    await setAttributes(site.aws, 'target-group', arn, { 'proxy_protocol_v2.enabled': 'true' });
    expect(await readAttributes(site.aws, 'target-group', arn)).toMatchObject({
      'proxy_protocol_v2.enabled': 'true',
      'deregistration_delay.timeout_seconds': '300',
    });
  },

  async 'an unknown target group attribute is invalid'(site) {
    const { arn } = await targetGroup(site);
    await expect(setAttributes(site.aws, 'target-group', arn, { colour: 'red' })).rejects.toMatchObject({
      kind: 'invalid',
    });
  },

  async 'deleting a target group waits for its listener, and can be repeated'(site) {
    const { balancer, group, listener } = await chain(site);
    expect(await targetGroups(site)).toMatchObject([{ loadBalancerArns: [balancer.arn] }]);
    await expect(deleteTargetGroup(site.aws, group.arn)).rejects.toMatchObject({
      kind: 'conflict',
      code: 'ResourceInUse',
    });
    await deleteListener(site.aws, listener);
    await deleteTargetGroup(site.aws, group.arn);
    await deleteTargetGroup(site.aws, group.arn);
    expect(await targetGroups(site)).toEqual([]);
  },

  async 'a target group serves only one load balancer'(site) {
    const [{ group }, other] = [await chain(site), await loadBalancer(site, { name: 'other' })];
    const second = createListener(site.aws, other.arn, TCP_80, only(group.arn), TAGS);
    await expect(second).rejects.toMatchObject({ code: 'TargetGroupAssociationLimit' });
  },

  async 'the tags of more than 20 resources are read, though one of them is gone'(site) {
    const arns = [];
    for (let index = 0; index < 23; index++) {
      arns.push((await targetGroup(site, { name: `web-${index}` })).arn);
    }
    await deleteTargetGroup(site.aws, arns[7]!);
    expect(await readTags(site.aws, arns)).toEqual(new Map(arns.toSpliced(7, 1).map((arn) => [arn, TAGS])));
  },

  async 'targets are registered and deregistered, and repeating either does no harm'(site) {
    const [{ group }, stays, leaves] = [await chain(site), await node(site), await node(site)];
    expect((await register(site.aws, group.arn, [stays, leaves])).targets).toEqual([]);
    expect((await register(site.aws, group.arn, [stays])).targets).toEqual([]);
    await deregister(site.aws, group.arn, [leaves]);
    await deregister(site.aws, group.arn, [leaves]);
    expect(
      (await listTargets(site.aws, group.arn)).filter(({ state }) => state !== 'draining'),
    ).toMatchObject([stays]);
  },

  async 'an instance that does not exist is refused, and the rest of its batch registered'(site) {
    const [{ group }, real, invented] = [
      await chain(site),
      await node(site),
      { id: 'i-00000000000000000', port: 1 },
    ];
    expect((await register(site.aws, group.arn, [invented, real])).targets).toEqual([invented]);
    expect(await listTargets(site.aws, group.arn)).toMatchObject([real]);
  },

  async 'one address is two targets on two ports'(site) {
    const [{ group }, { podAddress: id }] = [await chain(site, { targetType: 'ip' }), await site.launch()];
    await register(site.aws, group.arn, [
      { id, port: 8080 },
      { id, port: 9090 },
    ]);
    expect(await listTargets(site.aws, group.arn)).toHaveLength(2);
  },

  async 'a deregistered target drains'(site) {
    const [{ group }, target] = [await chain(site), await node(site)];
    await register(site.aws, group.arn, [target]);
    await deregister(site.aws, group.arn, [target]);
    expect(await listTargets(site.aws, group.arn)).toMatchObject([{ ...target, state: 'draining' }]);
  },

  async 'a target that no listener leads to is unused'(site) {
    const { arn } = await targetGroup(site);
    await register(site.aws, arn, [await node(site)]);
    expect(await listTargets(site.aws, arn)).toMatchObject([{ state: 'unused' }]);
  },
};
