import { GetParametersByPathCommand, type Parameter, type SSMClient } from '@aws-sdk/client-ssm';
import { attempt, partition } from 'es-toolkit';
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
function decode({ Name, Value = '', LastModifiedDate }: Parameter): Published | Failure | undefined {
  const [, json] = attempt((): unknown => JSON.parse(Value));
  const { data } = schema.safeParse(json);
  try {
    return (
      data && {
        ...data,
        settings: parseSettings(data.settings),
        publishedAt: LastModifiedDate?.getTime() ?? 0,
      }
    );
  } catch (error) {
    return new Failure('blocked', `In the parameter ${Name}, ${messageOf(error)}`);
  }
}

/** The stacks for clusters of this name in the region. Throws if there are stacks and none can be read. */
export async function listInstallations(aws: SsmAccess, clusterName: string): Promise<Published[]> {
  const Path = installationsPath(clusterName);
  const pages = await allPages(aws, aws.ssm, GetParametersByPathCommand, { Path });
  const decoded = pages.flatMap(({ Parameters = [] }) => Parameters.flatMap((each) => decode(each) ?? []));
  const [failures, readable] = partition(decoded, (each) => each instanceof Failure);
  const found = readable.filter(({ settings }) => settings.clusterName === clusterName);
  if (found.length === 0 && failures[0]) throw failures[0];
  return found;
}
