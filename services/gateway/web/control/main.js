// Asks for the token, then joins each panel to the source that feeds it.

import { byId, field, h, setText, ignoreRepeatedPresses } from '../base/dom.js';
import { asRefusal } from '../base/http.js';
import { t, translatePage } from '../base/language.js';
import { setServerTime } from '../base/time.js';
import { admin, lock, unlock, unlocked } from './admin.js';
import { salesTable } from './books.js';
import { charts } from './charts.js';
import { commandForm } from './command.js';
import { decisionFinder } from './decision.js';
import { crowdControls, faultControls } from './drills.js';
import { funnel } from './funnel.js';
import { health, healthUnknown } from './health.js';
import { limitControls } from './limits.js';
import { map } from './map.js';
import { frameReader } from './metrics.js';
import { backOffice } from './office/main.js';
import { historyReader, readRules } from './rules.js';
import { watch } from './source.js';
import { switchControls } from './switches.js';
import { tour } from './tour.js';
import { rulesEditor, versionList } from './versions.js';

/** @import { Sales } from '../base/sale.js' */
/** @import { Books, Revenue } from './books.js' */
/** @import { Overview } from './metrics.js' */

translatePage();
ignoreRepeatedPresses(document.body);
if (unlocked()) enter();
else askForToken();

function askForToken() {
  const token = h('input', { type: 'password', required: true, autocomplete: 'current-password', pattern: '[ -~]+' });
  const problem = h('p', { class: 'bad', role: 'alert' });
  const submit = () => unlock(token.value.trim()).then(enter, (error) => {
    const { status, message } = asRefusal(error);
    setText(problem, status === 401 ? t('That is not the admin token.', '管理员令牌不正确。') : message);
  });
  const button = h('button', { class: 'primary' }, t('Enter', '进入'));
  byId('gate').append(commandForm({ class: 'stack' }, submit, field(t('Admin token', '管理员令牌'), token), problem, button));
  byId('gate').hidden = false;
  token.focus();
}

function enter() {
  byId('gate').hidden = true;
  byId('room').hidden = byId('lock').hidden = false;
  byId('lock').addEventListener('click', lock);
  watchMetrics();
  watchSales();
  watchRules();
  backOffice();
}

function watchMetrics() {
  const toFrame = frameReader();
  const panels = [tour(), funnel(), charts(), map(), health, faultControls(), decisionFinder()];
  watch({
    name: 'overview',
    unavailable: t('The gateway gives no figures, so the state of the system is not known.', '网关没有返回数据，系统状态未知。'),
    /** @returns {Promise<Overview>} */
    load: () => admin('GET', '/overview'),
    show(overview) {
      setServerTime(overview.at);
      const frame = toFrame(overview);
      for (const show of panels) show(frame);
    },
    failed: healthUnknown,
  });
}

function watchSales() {
  const table = salesTable();
  const offerSales = crowdControls();
  watch({
    name: 'sales',
    unavailable: t('The sales cannot be loaded.', '无法加载活动列表。'),
    /** @returns {Promise<Sales>} */
    load: () => admin('GET', '/sales'),
    show(sales) {
      table.showSales(sales);
      offerSales(sales.items);
    },
    afterCommands: true,
  });
  watch({
    name: 'books',
    unavailable: t('The books cannot be loaded.', '无法加载账目。'),
    /** @returns {Promise<{items: Books[]}>} */
    load: () => admin('GET', '/books'),
    show: ({ items }) => table.showBooks(items),
    failed: () => table.showBooks([]),
  });
  watch({
    name: 'revenue',
    unavailable: t('The revenue cannot be loaded.', '无法加载收入。'),
    /** @returns {Promise<{items: Revenue[]}>} */
    load: () => admin('GET', '/revenue'),
    show: ({ items }) => table.showRevenue(items),
    failed: () => table.showRevenue([]),
    everyMs: 5000,
    afterCommands: true,
  });
}

function watchRules() {
  const showVersions = versionList();
  const panels = [limitControls(), switchControls(), rulesEditor()];
  watch({
    name: 'rules',
    unavailable: t('The rules cannot be loaded.', '无法加载规则。'),
    load: readRules,
    show: (rules) => panels.forEach((show) => show(rules)),
    afterCommands: true,
  });
  watch({
    name: 'history',
    unavailable: t('The history cannot be loaded.', '无法加载规则历史。'),
    load: historyReader(),
    show: showVersions,
    afterCommands: true,
  });
}
