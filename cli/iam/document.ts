import { isEqual, omit, uniqWith } from 'es-toolkit';
import type { Conditions, Statement } from '../../shared/iam/statements.ts';

/** With no cluster named, `*` stands where its name would, and only StringLike reads that as any name. */
function withWildcards(conditions: Conditions): Conditions {
  const result: Conditions = {};
  for (const [operator, tests] of Object.entries(conditions)) {
    for (const [key, value] of Object.entries(tests)) {
      const name = value === '*' ? operator.replace('StringEquals', 'StringLike') : operator;
      result[name] = { ...result[name], [key]: value };
    }
  }
  return result;
}

export function policyDocument(statements: Statement[]): { Version: string; Statement: Statement[] } {
  const distinct = uniqWith(statements, (a, b) => isEqual(omit(a, ['Sid']), omit(b, ['Sid'])));
  return {
    Version: '2012-10-17',
    Statement: distinct.map((each) =>
      each.Condition ? { ...each, Condition: withWildcards(each.Condition) } : each,
    ),
  };
}
