import { uniq } from 'es-toolkit';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import type { ListenerSettings } from '../../model/aws.ts';
import type { FieldMessage } from './report.ts';

/** Where the NLB would be, as far as that is known. */
export interface NlbPlace {
  region?: string;
  account?: string;
}

/** An NLB takes only certificates of its own account and region. An IAM certificate has no region. */
export function foreignCertificates(listeners: ListenerSettings[], place: NlbPlace): FieldMessage[] {
  const parsed = uniq(listeners.flatMap(({ certificates }) => certificates)).map((arn) => {
    const [, , , region, account] = arn.split(':');
    return { arn, region, account };
  });
  return (['region', 'account'] as const).flatMap((part) => {
    const known = place[part];
    const expected = known ?? parsed.find((each) => each[part])?.[part];
    const against = known ? 'the NLB' : 'the certificate before it';
    return parsed
      .filter((each) => each[part] && each[part] !== expected)
      .map((each) => ({
        field: ANNOTATIONS.certificates.name,
        message: `The certificate ${each.arn} is in the ${part} ${each[part]}, and ${against} in ${expected}. Use one from the NLB's own ${part}.`,
      }));
  });
}
