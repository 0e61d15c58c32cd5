import { GetParametersByPathCommand, type SSMClient } from '@aws-sdk/client-ssm';
import { attempt } from 'es-toolkit';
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

/** Undefined for a parameter that no stack wrote. A stack of a later version may have settings that cannot be read. */
function decode(name: string, text: string): Installation | Failure | undefined {
  const [, json] = attempt((): unknown => JSON.parse(text));
  const { data } = schema.safeParse(json);
  try {
    return data && { ...data, settings: parseSettings(data.settings) };
  } catch (error) {
    return new Failure('blocked', `In the parameter ${name}, ${messageOf(error)}`);
  }
}

/** The stacks for clusters of this name in the region. Throws if there are stacks and none can be read. */
export async function listInstallations(aws: SsmAccess, clusterName: string): Promise<Published[]> {
  const pages = await allPages(aws, aws.ssm, GetParametersByPathCommand, {
    Path: installationsPath(clusterName),
  });
  const found: Published[] = [];
  const failures: Failure[] = [];
  for (const { Name = '', Value = '', LastModifiedDate } of pages.flatMap(
    ({ Parameters = [] }) => Parameters,
  )) {
    const decoded = decode(Name, Value);
    if (decoded instanceof Failure) failures.push(decoded);
    else if (decoded?.settings.clusterName === clusterName) {
      found.push({ ...decoded, publishedAt: LastModifiedDate?.getTime() ?? 0 });
    }
  }
  if (found.length === 0 && failures[0]) throw failures[0];
  return found;
}
