import type { Test } from 'tap'
import { flawsOf, openPage } from '../../support/browser.ts'

/** The console in a browser, with the ways in which an operator finds things on it. */
export async function openConsole(t: Test, url: string, options = {}) {
  const permissions = ['clipboard-read', 'clipboard-write']
  const { page, faults } = await openPage(t, url, { permissions, ...options })
  const named = (role: Parameters<typeof page.getByRole>[0]) => (name: string) =>
    page.getByRole(role, { name, exact: true })
  const field = (key: string) => page.getByLabel(key, { exact: true })
  const dialog = page.getByRole('dialog')
  return {
    page,
    faults,
    dialog,
    field,
    button: named('button'),
    link: named('link'),
    region: named('region'),
    figure: (name: string) => page.getByRole('figure', { name }).first(),
    visit: (...path: string[]) => page.goto(`${url}/console#/${path.map(encodeURIComponent).join('/')}`),
    /** What the form says beside a field, once it says that. */
    beside: (key: string, text: string | RegExp) =>
      page
        .locator('.field', { has: field(key) })
        .locator('.finding', { hasText: text })
        .innerText(),
    untilHealth: (level: string) => page.locator('.title .badge', { hasText: level }).waitFor(),
    reason: (text: string | RegExp) => page.getByRole('article').filter({ hasText: text }).first(),
    async confirm(verb: string) {
      await dialog.getByRole('button', { name: verb, exact: true }).click()
      await dialog.waitFor({ state: 'detached' })
    },
    /** Through the clipboard, since a browser treats pasted lines otherwise than ones that a script sets. */
    async paste(key: string, text: string) {
      await page.evaluate((text) => navigator.clipboard.writeText(text), text)
      await field(key).press('ControlOrMeta+a')
      await field(key).press('ControlOrMeta+v')
    },
    looksRight: async (t: Test, name: string) =>
      t.same(await flawsOf(page, name), [], `${name} is accessible and fits`),
  }
}
