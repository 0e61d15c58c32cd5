// The in-memory cloud and cluster over HTTP, as far as a scan of a live cluster reads them. moto is too slow at this size.
import { lowerFirst, set } from 'es-toolkit/compat';
import XMLBuilder from 'fast-xml-builder';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { World } from '../../demo/world/world.ts';

/** Where EC2's names on the wire are not the SDK's with a small first letter. */
const EC2_NAMES: Record<string, string> = {
  Vpcs: 'vpcSet',
  SecurityGroups: 'securityGroupInfo',
  Tags: 'tagSet',
  UserIdGroupPairs: 'groups',
  'SecurityGroups.Description': 'groupDescription',
};

function onWire(value: unknown, isEc2: boolean, parent = ''): unknown {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) {
    return { [isEc2 ? 'item' : 'member']: value.map((each) => onWire(each, isEc2, parent)) };
  }
  if (typeof value !== 'object' || !value) return value;
  const nameOf = (key: string) =>
    isEc2 ? (EC2_NAMES[`${parent}.${key}`] ?? EC2_NAMES[key] ?? lowerFirst(key)) : key;
  const fields = Object.entries(value).filter(([key]) => key !== '$metadata');
  return Object.fromEntries(fields.map(([key, each]) => [nameOf(key), onWire(each, isEc2, key)]));
}

function inputOf(form: URLSearchParams) {
  const input = {};
  for (const [key, value] of form) {
    const path = key
      .replace('.member', '')
      .replaceAll(/(Filter|Value)\./g, '$1s.')
      .replaceAll(/\.(\d+)/g, (_, n) => `[${n - 1}]`);
    set(input, path, /^(PageSize|MaxResults)$/.test(key) ? Number(value) : value);
  }
  return input;
}

export async function serveReads({ cloud, cluster }: World, latencyMs: number) {
  const clients: any = cloud.scanClients();
  const send = (service: string, action: string, input: object) =>
    clients[service].send({ schema: ['', '', action], input });

  const answer = async (request: IncomingMessage): Promise<[number, string]> => {
    const [path = '', body] = [request.url, await text(request)];
    if (path.startsWith('/api')) {
      const response = await cluster.transport({ method: 'GET', path });
      return [response.status, await text(response.body)];
    }
    await sleep(latencyMs);
    if (path.startsWith('/clusters/')) {
      const { cluster: found } = await send('eks', 'DescribeCluster', { name: path.split('/')[2] });
      return [200, JSON.stringify({ cluster: { ...found, createdAt: undefined } })];
    }
    if (request.headers['x-amz-target']) {
      return [200, JSON.stringify(await send('cloudWatch', 'GetMetricData', JSON.parse(body)))];
    }
    const form = new URLSearchParams(body);
    const service =
      { '2016-11-15': 'ec2', '2015-12-01': 'elb', '2012-06-01': 'classic' }[form.get('Version')!] ?? 'sts';
    const action = form.get('Action')!;
    const output = onWire(await send(service, action, inputOf(form)), service === 'ec2');
    return [
      200,
      new XMLBuilder({}).build({
        [`${action}Response`]: service === 'ec2' ? output : { [`${action}Result`]: output },
      }),
    ];
  };

  const server = createServer((request, response) => {
    answer(request).then(
      ([status, body]) => response.writeHead(status).end(body),
      (error: Error) => response.writeHead(500).end(error.message),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close: () => server.close() };
}
