import {
  AddListenerCertificatesCommand,
  CreateListenerCommand,
  type CreateListenerInput,
  DeleteListenerCommand,
  DescribeListenerCertificatesCommand,
  DescribeListenersCommand,
  ModifyListenerCommand,
  type ProtocolEnum,
  RemoveListenerCertificatesCommand,
  type Listener as SdkListener,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { UNTIL_VISIBLE } from '../core/retry.ts';
import type { Listener, ListenerSettings } from '../model/aws.ts';
import type { Tags } from '../model/tags.ts';
import { allPages, type Aws, call, unlessGone } from './call.ts';
import { toPairs } from './pairs.ts';

async function furtherCertificates(aws: Aws, ListenerArn: string): Promise<string[]> {
  const pages = await allPages(
    aws,
    aws.elb,
    (Marker) => new DescribeListenerCertificatesCommand({ ListenerArn, PageSize: 400, Marker }),
  );
  const all = pages.flatMap((page) => page.Certificates ?? []);
  return all.filter(({ IsDefault }) => !IsDefault).flatMap(({ CertificateArn }) => CertificateArn ?? []);
}

async function toListener(aws: Aws, found: SdkListener): Promise<Listener> {
  const { ListenerArn: arn = '', Protocol: protocol = '', Certificates = [], DefaultActions = [] } = found;
  const forwards = DefaultActions.flatMap(
    (action) =>
      action.TargetGroupArn ?? action.ForwardConfig?.TargetGroups?.map((each) => each.TargetGroupArn),
  );
  return {
    arn,
    port: found.Port ?? 0,
    protocol,
    certificates:
      protocol === 'TLS'
        ? [Certificates[0]?.CertificateArn ?? '', ...(await furtherCertificates(aws, arn))]
        : [],
    sslPolicy: found.SslPolicy,
    alpnPolicy: found.AlpnPolicy?.[0],
    targetGroupArn: forwards.length === 1 ? forwards[0] : undefined,
  };
}

export async function listListeners(aws: Aws, LoadBalancerArn: string): Promise<Listener[]> {
  const pages = await allPages(
    aws,
    aws.elb,
    (Marker) => new DescribeListenersCommand({ LoadBalancerArn, PageSize: 400, Marker }),
  );
  const found = pages.flatMap((page) => page.Listeners ?? []);
  return Promise.all(found.map((listener) => toListener(aws, listener)));
}

function listenerInput(
  settings: ListenerSettings,
  TargetGroupArn: string,
): Omit<CreateListenerInput, 'LoadBalancerArn'> {
  return {
    Port: settings.port,
    Protocol: settings.protocol as ProtocolEnum,
    DefaultActions: [{ Type: 'forward', TargetGroupArn }],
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
  group: string,
  tags: Tags,
): Promise<string> {
  const command = new CreateListenerCommand({
    LoadBalancerArn,
    ...listenerInput(settings, group),
    Tags: toPairs(tags),
  });
  return (await call(aws, aws.elb, command, UNTIL_VISIBLE)).Listeners?.[0]?.ListenerArn ?? '';
}

export async function modifyListener(
  aws: Aws,
  ListenerArn: string,
  settings: ListenerSettings,
  group: string,
): Promise<void> {
  await call(
    aws,
    aws.elb,
    new ModifyListenerCommand({ ListenerArn, ...listenerInput(settings, group) }),
    UNTIL_VISIBLE,
  );
}

/** AWS takes one certificate a call. */
export async function addCertificates(aws: Aws, ListenerArn: string, certificates: string[]): Promise<void> {
  for (const CertificateArn of certificates) {
    await call(
      aws,
      aws.elb,
      new AddListenerCertificatesCommand({ ListenerArn, Certificates: [{ CertificateArn }] }),
      UNTIL_VISIBLE,
    );
  }
}

export async function removeCertificates(
  aws: Aws,
  ListenerArn: string,
  certificates: string[],
): Promise<void> {
  for (const CertificateArn of certificates) {
    await call(
      aws,
      aws.elb,
      new RemoveListenerCertificatesCommand({ ListenerArn, Certificates: [{ CertificateArn }] }),
    );
  }
}

export async function deleteListener(aws: Aws, ListenerArn: string): Promise<void> {
  await unlessGone(call(aws, aws.elb, new DeleteListenerCommand({ ListenerArn })));
}
