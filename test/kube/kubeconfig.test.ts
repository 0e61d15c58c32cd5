import { describe, expect, test } from '@jest/globals';
import { parseKubeconfig } from '../../shared/kube/kubeconfig.ts';
import { SAVED_AS } from './saved-as.ts';

describe('a kubeconfig from a secret', () => {
  const kubeconfig = (user: string, server = 'https://api.example.com') =>
    Buffer.from(`
current-context: b
contexts: [{ name: a, context: { cluster: x, user: x } }, { name: b, context: { cluster: c, user: u } }]
clusters: [{ name: c, cluster: { server: "${server}", certificate-authority-data: Q0E= } }]
users: [{ name: u, user: ${user} }]`);

  test('gives the current context with its token or certificate', () => {
    expect(parseKubeconfig(kubeconfig('{ token: SECRET }'))).toMatchObject({
      server: 'https://api.example.com',
      options: { ca: Buffer.from('CA'), headers: { authorization: 'Bearer SECRET' } },
    });
    const { options } = parseKubeconfig(
      kubeconfig('{ client-certificate-data: QQ==, client-key-data: Qg== }'),
    );
    expect(options).toMatchObject({ cert: Buffer.from('A'), key: Buffer.from('B') });
  });

  test.each(SAVED_AS)('is read with %s', (_, save) => {
    const { options } = parseKubeconfig(save(kubeconfig('{ token: SECRET }').toString()));
    expect(options.headers).toEqual({ authorization: 'Bearer SECRET' });
  });

  test.each([
    [kubeconfig('{ token: SECRET'), /is not a kubeconfig/],
    [kubeconfig('{ token: [SECRET] }'), /is not a kubeconfig/],
    [kubeconfig('{ exec: { command: SECRET } }'), /exec plugins cannot run here/],
    [kubeconfig('{ token: SECRET }', 'http://api.example.com'), /not https/],
  ])('number %# is refused without being quoted', (text, why) => {
    expect(() => parseKubeconfig(text)).toThrow(why);
    expect(() => parseKubeconfig(text)).not.toThrow(/SECRET/);
  });
});
