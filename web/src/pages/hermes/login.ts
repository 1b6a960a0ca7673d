/** Says whether a URL holds a password or a token, or is being given a password. */
export function holdsLogin(url: string) {
  return /https?:\/\/[^/]*@|:\/\/[^/[]*:\d*[^\d/]/i.test(url);
}
