// A link in the manual must lead to a file that exists, and to a heading that the page has.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'

const root = join(import.meta.dirname, '../..')
const inDocs = readdirSync(join(root, 'docs'), { recursive: true }).map((name) => `docs/${name}`)
const pages = [...readdirSync(root), ...inDocs].filter((name) => name.endsWith('.md'))

const proseOf = (path: string) => readFileSync(path, 'utf8').replace(/^```.*?^```$/gms, '')
const anchorsOf = (path: string) =>
  [...proseOf(path).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

for (const page of pages) {
  const path = join(root, page)
  const links = [...proseOf(path).matchAll(/\]\((\S+?)\)|^\[[^\]]+\]: (\S+)$/gm)].map((match) => match[1] ?? match[2])
  const broken = links.filter((link) => {
    if (/^https?:/.test(link)) return false
    const [file, anchor] = link.split('#')
    const target = file === '' ? path : join(dirname(path), file)
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor))
  })
  t.same(broken, [], page)
}
