format: 1
kind: classification
metric: accuracy
description: Name the intent of a command to a home assistant.
question: What is the intent?
labels: [alarm_query, alarm_remove, alarm_set, audio_volume_down, audio_volume_mute, audio_volume_up, calendar_query,
  calendar_remove, calendar_set, cooking_recipe, datetime_convert, datetime_query, email_addcontact, email_query,
  email_querycontact, email_sendemail, general_affirm, general_commandstop, general_confirm, general_dontcare,
  general_explain, general_joke, general_negate, general_praise, general_quirky, general_repeat, iot_cleaning,
  iot_coffee, iot_hue_lightchange, iot_hue_lightdim, iot_hue_lightoff, iot_hue_lighton, iot_hue_lightup, iot_wemo_off,
  iot_wemo_on, lists_createoradd, lists_query, lists_remove, music_likeness, music_query, music_settings, news_query,
  play_audiobook, play_game, play_music, play_podcasts, play_radio, qa_currency, qa_definition, qa_factoid, qa_maths,
  qa_stock, recommendation_events, recommendation_locations, recommendation_movies, social_post, social_query,
  takeaway_order, takeaway_query, transport_query, transport_taxi, transport_ticket, transport_traffic, weather_query]
# A label with no word here is its own word, with spaces for underscores.
label_words:
  email_addcontact: email add contact
  email_querycontact: email query contact
  email_sendemail: email send
  general_commandstop: general command stop
  general_dontcare: general don't care
  iot_hue_lightchange: iot light change
  iot_hue_lightdim: iot light dim
  iot_hue_lightoff: iot light off
  iot_hue_lighton: iot light on
  iot_hue_lightup: iot light up
  lists_createoradd: lists create or add
templates:
  default:
    cloze: "{context} The intent is {mask}."
    prompt: "Message: {context}\nIntent:"
  asked:
    cloze: "The user asks about {mask}: {context}"
    prompt: "{context}\nWhat does the user want?\nAnswer:"
source: HWU64, with the few-shot sets of DialoGLUE (Mehri et al. 2020)
credit: Liu et al. 2019, and the crowd workers who wrote the commands
