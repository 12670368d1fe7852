# The mappings of a routing child, by name. `shape.rs` says what each entry means.
# Names match regardless of case and underscores, so one table serves VictoriaMetrics' kind and Prometheus'.

spec:
  mappings: {route: route}
  lists: {receivers: receiver, inhibit_rules: inhibit_rule, time_intervals: named_interval, mute_time_intervals: named_interval}
  renames: {mute_time_intervals: time_intervals}

route:
  receiver: [receiver]
  intervals: [mute_time_intervals, active_time_intervals]
  matchers: [matchers]
  texts: [group_by]
  duration: [group_wait]
  period: [group_interval, repeat_interval]
  switch: [continue]
  lists: {routes: route}

inhibit_rule:
  matchers: [source_matchers, target_matchers, source_match, target_match]
  texts: [equal]
  renames: {source_match: source_matchers, target_match: target_matchers}

named_interval:
  interval_name: [name]
  lists: {time_intervals: interval}
  needs: [[name]]

interval:
  texts: [weekdays, months, years]
  days: [days_of_month]
  text: [location]
  lists: {times: time_range}
  skips_empty: true

time_range: {text: [start_time, end_time], needs: [[start_time], [end_time]], skips_empty: true}

receiver:
  receiver_name: [name]
  needs: [[name]]
  lists:
    discord_configs: discord
    email_configs: email
    incidentio_configs: incidentio
    jira_configs: jira
    mattermost_configs: mattermost
    msteams_configs: msteams
    msteamsv2_configs: msteamsv2
    opsgenie_configs: opsgenie
    pagerduty_configs: pagerduty
    pushover_configs: pushover
    rocketchat_configs: rocketchat
    slack_configs: slack
    sns_configs: sns
    telegram_configs: telegram
    victorops_configs: victorops
    webex_configs: webex
    webhook_configs: webhook
    wechat_configs: wechat

# The ways to notify.

discord:
  <<: &notifier {flag: [send_resolved], mappings: {http_config: http}}
  secret_url: [webhook_url, webhook_url_secret, api_url]
  text: [title, message, content, username, avatar_url]
  renames: {webhook_url_secret: webhook_url, api_url: webhook_url}
  needs: [[webhook_url]]
  host: webhook_url

email:
  flag: [send_resolved, require_tls, force_implicit_tls]
  text: [to, from, hello, smarthost, auth_username, auth_identity, html, text]
  secret: [auth_password, auth_secret]
  pairs: [headers]
  mappings: {tls_config: tls}
  needs: [[to], [from], [smarthost]]
  since: {force_implicit_tls: 31}
  host: smarthost
  globals: {smarthost: [smtp_smarthost], from: [smtp_from], auth_password: [smtp_auth_password], auth_secret: [smtp_auth_secret]}

incidentio:
  <<: *notifier
  url: [url]
  secret: [alert_source_token]
  file: [url_file, alert_source_token_file]
  integer: [max_alerts]
  text: [timeout]
  needs: [[url]]
  host: url

jira:
  <<: *notifier
  url: [api_url]
  text: [project, issue_type, summary, description, priority, reopen_transition, resolve_transition, wont_fix_resolution]
  duration: [reopen_duration]
  texts: [labels]
  data: [custom_fields]
  renames: {custom_fields: fields}
  needs: [[project], [issue_type], [api_url]]
  host: api_url
  globals: {api_url: [jira_api_url]}

mattermost:
  flag: [send_resolved]
  secret_url: [url, url_secret]
  text: [username, channel, text, icon_url, icon_emoji]
  mappings: {http_config: http, props: mattermost_props, priority: mattermost_priority}
  lists: {attachments: mattermost_attachment}
  renames: {url: webhook_url, url_secret: webhook_url}
  needs: [[webhook_url]]
  host: webhook_url
  globals: {webhook_url: [mattermost_webhook_url]}
mattermost_attachment:
  text: [fallback, color, pretext, text, author_name, author_link, author_icon, title, title_link, thumb_url, footer, footer_icon, image_url]
  lists: {fields: field}
mattermost_props: {text: [card]}
mattermost_priority: {text: [priority], flag: [requested_ack, persistent_notifications]}

msteams:
  <<: *notifier
  secret_url: [webhook_url, webhook_url_secret]
  text: [title, summary, text]
  renames: {webhook_url_secret: webhook_url}
  needs: [[webhook_url]]
  since: {summary: 27}
  host: webhook_url

msteamsv2:
  <<: *notifier
  secret_url: [webhook_url, webhook_url_secret]
  text: [title, text]
  renames: {webhook_url_secret: webhook_url}
  needs: [[webhook_url]]
  host: webhook_url

opsgenie:
  <<: *notifier
  url: [api_url]
  secret: [api_key]
  text: [message, description, source, tags, note, priority, entity, actions]
  switch: [update_alerts]
  pairs: [details]
  lists: {responders: opsgenie_responder}
  needs: [[api_key]]
  host: api_url
  globals: {api_url: [opsgenie_api_url], api_key: [opsgenie_api_key]}
opsgenie_responder: {text: [id, name, username, type], needs: [[id, name, username], [type]]}

pagerduty:
  <<: *notifier
  url: [url]
  secret: [routing_key, service_key]
  text: [client, client_url, description, severity, class, group, component, source, timeout]
  pairs: [details]
  lists: {images: pagerduty_image, links: pagerduty_link, pagerduty_image_configs: pagerduty_image, pagerduty_link_configs: pagerduty_link}
  renames: {pagerduty_image_configs: images, pagerduty_link_configs: links}
  needs: [[routing_key, service_key]]
  since: {source: 25, timeout: 30}
  host: url
  globals: {url: [pagerduty_url]}
pagerduty_image: {text: [href, src, source, alt], renames: {source: src}}
pagerduty_link: {text: [href, text, alt], renames: {alt: text}}

pushover:
  <<: *notifier
  secret: [user_key, token]
  file: [user_key_file, token_file]
  text: [title, message, url, url_title, sound, priority, retry, expire, device, ttl]
  switch: [html, monospace]
  needs: [[user_key], [token]]
  since: {device: 26, ttl: 27, monospace: 29}

rocketchat:
  <<: *notifier
  url: [api_url]
  secret: [token, token_id]
  text: [channel, color, title, title_link, text, emoji, icon_url, image_url, thumb_url]
  switch: [short_fields, link_names]
  lists: {fields: field, actions: rocketchat_action}
  needs: [[token], [token_id]]
  host: api_url
  globals: {api_url: [rocketchat_api_url], token: [rocketchat_token], token_id: [rocketchat_token_id]}
rocketchat_action: {text: [type, text, url, msg]}

slack:
  flag: [send_resolved, update_message]
  secret_url: [api_url]
  text: [channel, username, color, title, title_link, pretext, text, footer, fallback, callback_id, icon_emoji, icon_url, image_url, thumb_url, timeout, message_text]
  switch: [short_fields, link_names]
  texts: [mrkdwn_in]
  mappings: {http_config: http}
  lists: {fields: slack_field, actions: slack_action}
  needs: [[api_url]]
  since: {timeout: 30, message_text: 31}
  host: api_url
  globals: {api_url: [slack_api_url, slack_app_token]}
field: &field {text: [title, value], flag: [short]}
slack_field: {<<: *field, needs: [[title], [value]]}
slack_action:
  text: [type, text, url, style, name, value]
  mappings: {confirm: slack_confirmation}
  needs: [[type], [text], [url, name]]
slack_confirmation: {text: [text, title, ok_text, dismiss_text], needs: [[text]], skips_empty: true}

sns:
  flag: [send_resolved]
  url: [api_url]
  text: [topic_arn, target_arn, phone_number, subject, message]
  pairs: [attributes]
  mappings: {http_config: http, sigv4: sigv4}
  needs: [[topic_arn, target_arn, phone_number]]
  host: api_url
sigv4:
  text: [region, profile, role_arn]
  text_or_secret: [access_key]
  secret: [access_key_selector, secret_key, secret_key_selector]
  renames: {access_key_selector: access_key, secret_key_selector: secret_key}

telegram:
  flag: [send_resolved, disable_notifications]
  url: [api_url]
  secret: [bot_token]
  file: [bot_token_file]
  integer: [chat_id, message_thread_id]
  text: [message, parse_mode]
  mappings: {http_config: http}
  needs: [[bot_token], [chat_id]]
  host: api_url
  globals: {api_url: [telegram_api_url], bot_token: [telegram_bot_token]}

victorops:
  <<: *notifier
  url: [api_url]
  secret: [api_key]
  text: [routing_key, message_type, entity_display_name, state_message, monitoring_tool]
  pairs: [custom_fields]
  needs: [[api_key], [routing_key]]
  host: api_url
  globals: {api_url: [victorops_api_url], api_key: [victorops_api_key]}

webex:
  <<: *notifier
  url: [api_url]
  text: [room_id, message]
  needs: [[room_id], [http_config]]
  host: api_url
  globals: {api_url: [webex_api_url]}

webhook:
  <<: *notifier
  url: [url, url_secret]
  integer: [max_alerts]
  text: [timeout]
  renames: {url_secret: url}
  needs: [[url]]
  host: url

wechat:
  <<: *notifier
  url: [api_url]
  secret: [api_secret]
  text: [corp_id, agent_id, to_user, to_party, to_tag, message, message_type]
  needs: [[api_secret], [corp_id]]
  host: api_url
  globals: {api_url: [wechat_api_url], api_secret: [wechat_api_secret], corp_id: [wechat_api_corp_id]}

# Clients.

http:
  <<: &proxy {text: [proxy_url, no_proxy], switch: [proxy_from_environment], secret_table: [proxy_connect_header]}
  secret: [bearer_token_secret]
  file: [bearer_token_file]
  flag: [follow_redirects, enable_http2]
  mappings: {basic_auth: basic_auth, authorization: authorization, oauth2: oauth2, tls_config: tls}
  tables: {http_headers: header}
  renames: {bearer_token_secret: bearer_token}
  since: {enable_http2: 25}
  exclusive: [basic_auth, authorization, oauth2, bearer_token, bearer_token_file]
header: {credentials: [values], secrets: [secrets], files: [files]}
basic_auth: {secret: [username, password], file: [password_file], skips_empty: true}
authorization: {text: [type], secret: [credentials], file: [credentials_file], skips_empty: true}

oauth2:
  <<: *proxy
  secret_or_config_map: [client_id]
  secret: [client_secret]
  file: [client_secret_file]
  url: [token_url]
  texts: [scopes]
  pairs: [endpoint_params]
  mappings: {tls_config: tls}
  needs: [[client_id], [token_url]]
  skips_empty: true

tls:
  certificate: [ca, cert]
  private_key: [key_secret]
  file: [ca_file, cert_file, key_file]
  text: [server_name, min_version, max_version]
  switch: [insecure_skip_verify]
  renames: {ca: ca_file, cert: cert_file, key_secret: key_file}
  since: {max_version: 25}
  skips_empty: true
