import * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import { partition } from 'es-toolkit';
import type { Listener, ListenerSettings } from '../model/aws.ts';
import type { Tags } from '../model/tags.ts';
import { allPages, type Aws, call, unlessGone, writeElb } from './call.ts';
import { toPairs } from './pairs.ts';

async function furtherCertificates(aws: Aws, ListenerArn: string): Promise<string[]> {
  const input = { ListenerArn, PageSize: 400 };
  const pages = await allPages(aws, aws.elb, elb.DescribeListenerCertificatesCommand, input);
  const all = pages.flatMap((page) => page.Certificates ?? []);
  return all.filter(({ IsDefault }) => !IsDefault).flatMap(({ CertificateArn }) => CertificateArn ?? []);
}

async function toListener(aws: Aws, found: elb.Listener): Promise<Listener> {
  const { ListenerArn: arn = '', Protocol: protocol = '', Certificates = [], DefaultActions = [] } = found;
  const forwards = DefaultActions.flatMap<elb.TargetGroupTuple>(
    ({ TargetGroupArn, ForwardConfig }) => ForwardConfig?.TargetGroups ?? { TargetGroupArn },
  );
  const [standbys, serving] = partition(forwards, ({ Weight }) => Weight === 0);
  const defaultCertificate = Certificates[0]?.CertificateArn ?? '';
  return {
    arn,
    port: found.Port ?? 0,
    protocol,
    certificates: protocol === 'TLS' ? [defaultCertificate, ...(await furtherCertificates(aws, arn))] : [],
    sslPolicy: found.SslPolicy,
    alpnPolicy: found.AlpnPolicy?.[0],
    targetGroupArn: serving.length === 1 ? serving[0]?.TargetGroupArn : undefined,
    standbyArn: standbys[0]?.TargetGroupArn,
  };
}

export async function listListeners(aws: Aws, LoadBalancerArn: string): Promise<Listener[]> {
  const pages = await allPages(aws, aws.elb, elb.DescribeListenersCommand, {
    LoadBalancerArn,
    PageSize: 400,
  });
  const found = pages.flatMap((page) => page.Listeners ?? []);
  return Promise.all(found.map((listener) => toListener(aws, listener)));
}

type ListenerInput = Omit<elb.CreateListenerInput, 'LoadBalancerArn'>;

function toInput(settings: ListenerSettings, TargetGroupArn: string, standbyArn?: string): ListenerInput {
  const TargetGroups = [
    { TargetGroupArn, Weight: 1 },
    { TargetGroupArn: standbyArn, Weight: 0 },
  ];
  return {
    Port: settings.port,
    Protocol: settings.protocol as elb.ProtocolEnum,
    DefaultActions: [
      { Type: 'forward', ...(standbyArn ? { ForwardConfig: { TargetGroups } } : { TargetGroupArn }) },
    ],
    ...(settings.protocol === 'TLS' && {
      Certificates: [{ CertificateArn: settings.certificates[0] }],
      SslPolicy: settings.sslPolicy,
      AlpnPolicy: [settings.alpnPolicy ?? 'None'],
    }),
  };
}

export async function createListener(
  aws: Aws,
  LoadBalancerArn: string,
  settings: ListenerSettings,
  targetGroupArn: string,
  tags: Tags,
): Promise<string> {
  const input = { LoadBalancerArn, ...toInput(settings, targetGroupArn), Tags: toPairs(tags) };
  return (await writeElb(aws, new elb.CreateListenerCommand(input))).Listeners?.[0]?.ListenerArn ?? '';
}

export async function modifyListener(
  aws: Aws,
  ListenerArn: string,
  settings: ListenerSettings,
  targetGroupArn: string,
  standbyArn?: string,
): Promise<void> {
  await writeElb(
    aws,
    new elb.ModifyListenerCommand({ ListenerArn, ...toInput(settings, targetGroupArn, standbyArn) }),
  );
}

/** AWS takes one certificate a call. */
export async function addCertificates(aws: Aws, ListenerArn: string, arns: string[]): Promise<void> {
  for (const CertificateArn of arns) {
    const input = { ListenerArn, Certificates: [{ CertificateArn }] };
    await writeElb(aws, new elb.AddListenerCertificatesCommand(input));
  }
}

export async function removeCertificates(aws: Aws, ListenerArn: string, arns: string[]): Promise<void> {
  for (const CertificateArn of arns) {
    const input = { ListenerArn, Certificates: [{ CertificateArn }] };
    await call(aws, aws.elb, new elb.RemoveListenerCertificatesCommand(input));
  }
}

export async function deleteListener(aws: Aws, ListenerArn: string): Promise<void> {
  await unlessGone(call(aws, aws.elb, new elb.DeleteListenerCommand({ ListenerArn })));
}
