import { GetParametersByPathCommand, type SSMClient } from '@aws-sdk/client-ssm';
import * as z from 'zod';
import { Failure, messageOf } from '../core/failure.ts';
import { type Installation, installationsPath } from '../core/installation.ts';
import type { CallContext } from '../core/retry.ts';
import { parseSettings } from '../core/settings.ts';
import { allPages } from './call.ts';

export type SsmAccess = CallContext & { ssm: SSMClient };

export interface Published extends Installation {
  publishedAt: number;
}

const schema = z.object({
  name: z.string(),
  version: z.string(),
  settings: z.unknown(),
  stackName: z.string().optional(),
  metricStack: z.string().optional(),
  deadLetterQueueUrls: z.array(z.string()),
});

function decode(name: string, text: string): Installation | undefined {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return undefined;
  }
  const { data } = schema.safeParse(json);
  try {
    return data && { ...data, settings: parseSettings(data.settings) };
  } catch (error) {
    throw new Failure('blocked', `In the parameter ${name}, ${messageOf(error)}`);
  }
}

/** The stacks for clusters of this name in the region. A parameter that no stack wrote is passed over. */
export async function listInstallations(aws: SsmAccess, clusterName: string): Promise<Published[]> {
  const pages = await allPages(aws, aws.ssm, GetParametersByPathCommand, {
    Path: installationsPath(clusterName),
  });
  return pages
    .flatMap(({ Parameters = [] }) => Parameters)
    .flatMap(({ Name = '', Value = '', LastModifiedDate }) => {
      const found = decode(Name, Value);
      const publishedAt = LastModifiedDate?.getTime() ?? 0;
      return found?.settings.clusterName === clusterName ? { ...found, publishedAt } : [];
    });
}
